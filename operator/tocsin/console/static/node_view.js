// The details of one node, and of the resource as a whole.

import { ask, poll } from "./api.js";
import { chart } from "./chart.js";
import { el, empty, facts, figures, fill, isInUse, number, pill, sentence, time } from "./dom.js";
import { isFault, sum } from "./model.js";
import { liveNotes } from "./notes.js";
import { link } from "./route.js";

const KEYS_SHOWN = 3;
const ALERTS_SHOWN = 20;

function rateChart(resource, series, signal) {
  const { element, show } = chart("Events a second", series, signal, { fromZero: true });
  resource.watch(signal, () => show(resource.rates(...series.map(([, , count]) => count))));
  return [el("h3", "Events a second"), element];
}

function countsOf(resource, node) {
  const { received, passed } = resource.of(node.id);
  const dropped = ["Dropped", resource.dropped(node.id), "warn"];
  if (node.kind !== "trigger" && node.kind !== "dead-letter") return [["Received", received], ["Passed", passed], dropped];
  const { succeeded, failedAttempts, givenUp, pending } = resource.delivery(node.id);
  const attempts = [["Done", succeeded], ["Failed attempts", failedAttempts, "warn"], ["Failed", givenUp, "bad"]];
  return node.kind === "trigger" ? [["Fired", passed], ["Pending", pending], ...attempts] : attempts;
}

function dropRows(resource, nodes, named) {
  const row = (node, [reason, count]) => el("li", el(
    "div.head", pill(isFault(reason) ? "bad" : "warn", reason), number(count), named && link("a.name", { node: node.id }, node.id),
  ));
  const rows = nodes.flatMap((node) => Object.entries(resource.of(node.id).dropped).map((drop) => row(node, drop)));
  const overlap = rows.length > 1 && named && resource.isSensor && el("p.muted", "An event that takes several paths can be dropped on each.");
  const skips = nodes.flatMap((node) => Object.entries(resource.of(node.id).skipped ?? {}).map((skip) => row(node, skip)));
  return [
    ...(rows.length > 0 ? [el("h3", "Drops"), el("ul.notes", rows), overlap] : []),
    ...(skips.length > 0 ? [el("h3", "Skipped values"), el("ul.notes", skips)] : []),
  ];
}

function liveState(resource, node, signal) {
  const element = el("div");
  const refresh = async () => {
    const query = node.kind === "source" ? { namespace: resource.query.namespace, limit: 0 } : { ...resource.query, limit: KEYS_SHOWN };
    const lines = await ask("state", query, { signal });
    const parts = lines.flatMap((line) => {
      const state = line.entry === node.id ? line.state : (line.steps?.[node.id] ?? line.held?.[node.id]);
      return state ? [[line.key && el("h4", link("a", { key: line.key }, line.key)), facts(state)]] : [];
    });
    const title = lines.some((line) => line.key) && node.kind !== "source" ? "State of some keys" : "State";
    if (!isInUse(element)) fill(element, parts.length > 0 && [el("h3", title), parts.slice(0, KEYS_SHOWN)]);
  };
  poll(2, signal, refresh, () => fill(element));
  return element;
}

const settings = (node) => [el("h3", "Settings"), node.settings ? facts(node.settings) : empty("What publishes it runs in another process.")];

/** Links to the same event in the graphs of the Sensor that makes it, or of those that read it. */
function otherEnds({ query }, node) {
  const to = (kind) => (name) => el("li", link("a.name", { ...query, resource: `sensor/${name}`, node: `${kind}/${node.label}` }, `sensor/${name}`));
  if (node.madeBy) return [el("h3", "Made by"), el("ul.notes", to("published")(node.madeBy))];
  return [el("h3", "Read by"), node.readers.length ? el("ul.notes", node.readers.map(to("source"))) : empty("No Sensor in this process reads it.")];
}

export function nodeView(resource, id, signal) {
  const node = resource.nodes.get(id);
  if (!node) return [el("h2", id), empty(`This is no part of ${resource.name}.`)];
  const [counts, drops] = [el("dl.figures"), el("div")];
  resource.watch(signal, () => {
    fill(counts, figures(countsOf(resource, node)));
    fill(drops, dropRows(resource, [node], false));
  });
  const series = [
    [node.kind === "trigger" ? "Fired" : "Passed", "accent", (then) => resource.of(id, then).passed],
    ["Dropped", "warn", (then) => resource.dropped(id, then)],
  ];
  const kind = node.kind === "step" ? `Step of the rule ${node.rule}` : sentence(node.kind.replace("-", " ").replace("published", "published event"));
  return [
    el("h2", el("small", kind), node.label),
    counts,
    rateChart(resource, series, signal),
    drops,
    node.madeBy || node.readers ? otherEnds(resource, node) : settings(node),
    liveNotes(resource, { node: id }, { key: true, id: true, data: true }, signal),
    liveState(resource, node, signal),
  ];
}

function openAlerts(resource, signal) {
  const element = el("div", empty("Loading…"));
  const row = (alert) => el("li", el(
    "div.head", alert.since && time(alert.since, 0), pill("bad", alert.state),
    alert.key && link("a.name", { key: alert.key }, alert.key), link("a.name", { node: alert.node }, alert.node),
  ));
  const refresh = async () => {
    const alerts = (await ask("keys", { ...resource.query, limit: ALERTS_SHOWN }, { signal })).flatMap((line) => line.alerts);
    const more = alerts.length >= ALERTS_SHOWN && el("span.count", "There may be more: see tocsin state --limit.");
    if (!isInUse(element)) fill(element, alerts.length ? [el("ul.notes", alerts.map(row)), more] : empty("No alert is open."));
  };
  poll(2, signal, refresh, (error) => fill(element, empty(error.message)));
  return [el("h3", "Open alerts"), element];
}

export function resourceView(resource, signal) {
  const drops = el("div");
  resource.watch(signal, () => fill(drops, dropRows(resource, [...resource.nodes.values()], true)));
  const passed = (kind) => (then) => sum(resource.ofKind(kind).map((node) => resource.of(node.id, then).passed));
  const series = resource.isSensor ? [["Received", "accent", passed("source")], ["Fired", "good", passed("trigger")]] : [["Sent", "accent", passed("source")]];
  const { status, partitions } = resource.lines[0];
  const about = [`${status.kind} in ${status.namespace}`, partitions > 1 && `${partitions} partitions`];
  return [
    el("h2", el("small", about.filter(Boolean).join(" · ")), status.name),
    el("p.muted", "Pick a shape for its events, settings and state."),
    rateChart(resource, series, signal),
    drops,
    resource.ofKind("step").some((node) => node.label === "alert") && openAlerts(resource, signal),
  ];
}
