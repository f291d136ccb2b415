// The details of one key: a chart of a value with its firings marked, its state, and its events.

import { ask, poll } from "../core/api.js";
import { button, el, empty, fill, isInUse, number, pill, sentence, time } from "../core/dom.js";
import { link } from "../core/route.js";
import { firingsOfKey } from "../model/firings.js";
import { POINTS_KEPT, Readings } from "../model/readings.js";
import { steadyTrees } from "../parts/json_tree.js";
import { liveNotes } from "../parts/notes.js";
import { valueChart } from "../parts/value_chart.js";

const PERIODS = [["15 min", 900], ["1 hour", 3600], ["1 day", 86_400], ["1 week", 604_800]];

/** Gives whether it read all there was. */
async function readBack(resource, key, seconds, readings, signal) {
  let isWhole = true;
  for (const node of resource.ofKind("dependency").filter((each) => each.settings.key)) {
    const query = { ...resource.query, node: node.id, key, since: seconds * 1e6, limit: POINTS_KEPT, timed: 1 };
    const events = await ask("events", query, { signal, seconds: 300 });
    for (const event of events) readings.add(node.label, event.id, event.eventTime, event.transformed ?? event.data);
    isWhole &&= events.length < POINTS_KEPT;
  }
  return isWhole;
}

function watchedValue(resource, key, readings, signal) {
  const { picker, parts, draw } = valueChart(readings, signal);
  const progress = el("div.count", { role: "status" });
  const period = el("select", { "aria-label": "How far to read back" }, PERIODS.map(([name, seconds]) => new Option(name, seconds)));
  const read = button("Read back", async () => {
    read.disabled = true;
    fill(progress, "Reading the bus…");
    const tooMany = `Only the first ${number(POINTS_KEPT)} events were read: choose a shorter time.`;
    fill(progress, await readBack(resource, key, period.value, readings, signal).then((isWhole) => !isWhole && tooMany, (error) => sentence(error.message)));
    read.disabled = false;
    draw();
  });
  const trouble = el("div.count");
  let drawnFor = null;
  poll(2, signal, async () => {
    // The firings are on the bus, so they are read again only when there may be more.
    const mark = resource.firingsMark;
    if (mark !== drawnFor) draw(await firingsOfKey(resource, key, signal));
    drawnFor = mark;
    fill(trouble);
  }, (error) => fill(trouble, `Its firings cannot be read: ${error.message}.`), { rest: 4 });
  draw();
  return { draw, parts: [el("h3", "Watched value"), el("div.toolbar", picker, el("span.joined", read, period)), progress, parts, trouble] };
}

const section = (title, parts) => parts.length > 0 && [el("h3", title), parts];

function stateParts(state, readings, tree) {
  const named = (group, values) => Object.entries(values).map(([name, data]) => [el("h4", name), tree(`${group} ${name}`, data)]);
  const byNode = (states) => Object.entries(states).map(([node, each]) => [el("h4", link("a", { node }, node)), tree(node, each)]);
  const seen = Object.fromEntries([...readings.newest].map(([name, { data }]) => [name, data]));
  const timer = ({ node, due }) => el("li", el("div.head", "Due at", time(due, 0), link("a.name.end", { node }, node)));
  return [
    el("h3", "Timers"),
    state?.timers.length ? el("ul.notes", state.timers.map(timer)) : el("div.muted", "None is pending."),
    state ? [
      section("Rule state", byNode(state.steps)),
      section("Held events", byNode(state.held)),
      section("Rows for lookups", named("rows", state.lookupRows ?? {})),
      state.waitingCount > 0 && [el("h3", `Waiting for the clock: ${state.waitingCount}`), tree("waiting", state.waiting)],
    ] : empty("No state is held for this key."),
    section("Latest values", named("latest", { ...seen, ...state?.latest })),
  ];
}

export function keyView(resource, key, signal) {
  const [readings, tree] = [new Readings(), steadyTrees()];
  const watched = watchedValue(resource, key, readings, signal);
  const [alerts, state] = [el("div.pills"), el("div")];
  const take = (notes) => {
    for (const { node, outcome, event, time: when } of notes) {
      const { kind, label } = resource.nodes.get(node) ?? {};
      if (outcome === "passed" && ["dependency", "rule", "join"].includes(kind)) readings.add(label, event.id, when, event.data);
    }
    if (notes.length) watched.draw();
  };
  const refresh = async () => {
    const [found] = await ask("state", { ...resource.query, key }, { signal });
    fill(alerts, found?.alerts.map((alert) => pill("bad", `${resource.nodes.get(alert.node)?.rule}: ${alert.state}`)));
    if (!state.querySelector(".tree") || !isInUse(state)) fill(state, stateParts(found, readings, tree));
  };
  poll(1, signal, refresh, (error) => fill(state, empty(sentence(error.message))));
  const events = liveNotes(resource, { key, limit: 500 }, { node: true, id: true, data: true }, signal, take);
  return [el("h2", el("small", "Key"), el("span.verbatim", key)), alerts, watched.parts, state, events];
}
