// The details of one key: a chart of a value with its firings marked, its state, and its events.

import { ask, poll } from "./api.js";
import { chart } from "./chart.js";
import { el, empty, facts, fill, leaves, pill, time } from "./dom.js";
import { liveNotes } from "./notes.js";
import { link } from "./route.js";

const POINTS_KEPT = 2000;
const FIELDS_KEPT = 200;
const READ_BACK_MINUTES = 15;
const MOST_READ_BACK = 20_000;

const seconds = (text) => Date.parse(text) / 1000;

function asNumber(value) {
  const isNumeric = typeof value === "number" || (typeof value === "string" && value.trim() !== "");
  return isNumeric && Number.isFinite(Number(value)) ? Number(value) : null;
}

/** The numbers in a key's events, by field, and the newest event of each dependency and rule. */
class Readings {
  fields = new Map();
  newest = new Map();

  add(name, id, when, data) {
    if (data === undefined) return;
    if (!(this.newest.get(name)?.when > when)) this.newest.set(name, { when, data });
    for (const [path, value] of leaves(data, name)) {
      if (asNumber(value) === null || (!this.fields.has(path) && this.fields.size >= FIELDS_KEPT)) continue;
      const points = this.fields.get(path) ?? new Map();
      this.fields.set(path, points.set(id, [when, asNumber(value)]));
      if (points.size > POINTS_KEPT) points.delete(points.keys().next().value);
    }
  }

  columns(field) {
    const points = [...(this.fields.get(field)?.values() ?? [])].sort(([a], [b]) => a - b);
    return [points.map(([when]) => when), points.map(([, value]) => value)];
  }
}

async function readBack(resource, key, readings, signal) {
  for (const node of resource.ofKind("dependency").filter((each) => each.settings.key)) {
    const query = { ...resource.query, node: node.id, key, since: READ_BACK_MINUTES * 60e6, limit: MOST_READ_BACK };
    for (const event of await ask("events", query, { signal, seconds: 300 })) {
      readings.add(node.label, event.id, seconds(event.time), event.transformed ?? event.data);
    }
  }
}

function watchedValue(resource, key, readings, signal) {
  const plot = chart("The watched value, with firings marked", [["Value", "accent"]], signal);
  const picker = el("select", { "aria-label": "Watched value", onchange: () => draw() });
  const [caption, trouble] = [el("div.count"), el("div.count", { role: "status" })];
  let marks = [];

  function draw() {
    [...readings.fields.keys()].slice(picker.length).forEach((field) => picker.add(new Option(field, field)));
    picker.hidden = plot.element.hidden = !picker.length;
    const columns = readings.columns(picker.value);
    plot.show(columns, marks);
    const drawn = `Values: ${columns[0].length}. Recent firings, marked in red: ${marks.length}.`;
    fill(caption, picker.length ? drawn : "No number has been seen in this key's events yet.");
  }

  const button = el("button", { type: "button" }, `Read back ${READ_BACK_MINUTES} min`);
  button.addEventListener("click", async () => {
    button.disabled = true;
    fill(trouble, "Reading the bus…");
    await readBack(resource, key, readings, signal).then(() => fill(trouble), (error) => fill(trouble, error.message));
    button.disabled = false;
    draw();
  });
  const findFirings = async () => {
    marks = (await ask("firings", { ...resource.query, key }, { signal })).map((firing) => seconds(firing.time));
    draw();
  };
  poll(2, signal, findFirings, draw);
  return { draw, parts: [el("h3", "Watched value"), el("div.toolbar", picker, button), plot.element, caption, trouble] };
}

function section(title, parts) {
  return parts.length > 0 && [el("h3", title), parts];
}

function stateParts(state, readings) {
  const byNode = (states) => Object.entries(states).map(([node, each]) => [el("h4", link("a", { node }, node)), facts(each)]);
  const seen = [...readings.newest].map(([name, { data }]) => [name, data]);
  const latest = Object.entries({ ...Object.fromEntries(seen), ...state?.latest });
  const timer = ({ node, due }) => el("li", el("div.head", "Due at", time(due, 0), link("a.name", { node }, node)));
  return [
    el("h3", "Timers"),
    state?.timers.length ? el("ul.notes", state.timers.map(timer)) : el("div.muted", "None is pending."),
    section("Latest values", latest.map(([name, data]) => [el("h4", name), facts(data)])),
    state ? [
      section("Rows for lookups", Object.entries(state.lookupRows ?? {}).map(([name, data]) => [el("h4", name), facts(data)])),
      section("Held events", byNode(state.held)),
      section("Rule state", byNode(state.steps)),
      section(`Waiting for the clock: ${state.waitingCount}`, state.waiting.slice(0, 5).map((event) => facts(event))),
    ] : empty("No state is held for this key."),
  ];
}

export function keyView(resource, key, signal) {
  const readings = new Readings();
  const watched = watchedValue(resource, key, readings, signal);
  const [alerts, state] = [el("div.toolbar"), el("div", empty("Loading…"))];
  const take = (notes) => {
    for (const { node, outcome, event, time: when } of notes) {
      const { kind, label } = resource.nodes.get(node) ?? {};
      if (outcome === "passed" && ["dependency", "rule", "join"].includes(kind)) readings.add(label, event.id, seconds(when), event.data);
    }
    watched.draw();
  };
  const refresh = async () => {
    const [found] = await ask("state", { ...resource.query, key }, { signal });
    fill(alerts, found?.alerts.map((alert) => pill("bad", `${resource.nodes.get(alert.node)?.rule}: ${alert.state}`)));
    fill(state, stateParts(found, readings));
  };
  poll(1, signal, refresh, (error) => fill(state, empty(error.message)));
  const events = liveNotes(resource, { key, limit: 500 }, { node: true, id: true, data: true }, signal, take);
  return [el("h2", el("small", "Key"), key), alerts, watched.parts, state, events];
}
