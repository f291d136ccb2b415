// The details of one node, and of the resource as a whole.

import { ask, poll } from "../core/api.js";
import { callout, cut, el, empty, figures, fill, isInUse, pill, sentence, time } from "../core/dom.js";
import { sum } from "../core/json.js";
import { link } from "../core/route.js";
import { acts } from "../model/graph.js";
import { chart } from "../parts/chart.js";
import { jsonTree, steadyTrees } from "../parts/json_tree.js";
import { liveNotes } from "../parts/notes.js";
import { dropCounts, dropExamples } from "./drops.js";

const KEYS_SHOWN = 3;
const ALERTS_SHOWN = 20;

function rateChart(resource, series, signal) {
  const { element, show } = chart("Events a second", series, signal, { fromZero: true, height: 120 });
  resource.watch(signal, () => show(resource.rates(...series.map(([, , count]) => count))));
  return [el("h3", "Events a second"), element];
}

function countsOf(resource, node) {
  const { received, passed } = resource.of(node.id);
  if (!acts(node)) return [["Received", received], ["Passed", passed], ["Dropped", resource.dropped(resource.withSteps(node.id)), "warn"]];
  const { succeeded, failedAttempts, givenUp, pending } = resource.delivery(node.id);
  const attempts = [["Done", succeeded], ["Failed attempts", failedAttempts, "warn"]];
  if (node.kind !== "trigger") return [...attempts, ["Given up", givenUp, "bad"]];
  const kept = ["Failed", resource.kept.get(node.label) ?? 0, "bad", "Firings that failed for good and are kept now, however old"];
  return [["Fired", passed], ["Pending", pending], ...attempts, kept];
}

const countedSince = ({ lines: [{ since }] }) => since && ["Counted since ", time(since, 0), ", when this process took the lead."];

function liveState(resource, node, signal) {
  const [element, tree] = [el("div"), steadyTrees()];
  const of = node.kind === "source" ? { resource: `eventsource/${node.label.split("/")[0]}`, limit: 0 } : { limit: KEYS_SHOWN };
  const refresh = async () => {
    const lines = await ask("state", { ...resource.query, ...of }, { signal });
    const parts = lines.flatMap((line) => {
      const state = line.entry === node.id ? line.state : (line.steps?.[node.id] ?? line.held?.[node.id]);
      return state ? [[line.key && el("h4", link("a", { key: line.key }, cut(line.key, 200))), tree(line.key, state)]] : [];
    });
    const title = lines.some((line) => line.key) ? "State of some keys" : "State";
    if (!isInUse(element)) fill(element, parts.length > 0 && [el("h3", title), parts.slice(0, KEYS_SHOWN)]);
  };
  if (node.kind !== "source" || node.settings) poll(2, signal, refresh, () => fill(element));
  return element;
}

function settings(node) {
  if (node.settings) return [el("h3", "Settings"), jsonTree(node.settings, { depth: Infinity })];
  return !node.fault && [el("h3", "Settings"), el("div.muted", "No EventSource of this name runs in this process, so its settings and health are not known here.")];
}

/** Links to the same event in the graphs of the Sensor that makes it, or of those that read it. */
function otherEnds({ query }, node) {
  const to = (kind) => (name) => el("li", link("a.name", { ...query, resource: `sensor/${name}`, node: `${kind}/${node.label}` }, `sensor/${name}`));
  if (node.madeBy) return [el("h3", "Made by"), el("ul.notes", to("published")(node.madeBy))];
  return [el("h3", "Read by"), node.readers.length ? el("ul.notes", node.readers.map(to("source"))) : empty("No Sensor in this process reads it.")];
}

export function nodeTitle(node) {
  const kind = node.kind === "step" ? `Step of the rule ${node.rule}` : sentence(node.kind.replace("-", " ").replace("published", "published event"));
  return el("h2", el("small", kind), node.label);
}

export function nodeView(resource, id, signal) {
  const node = resource.nodes.get(id);
  if (!node) return [el("h2", id), empty(`This is no part of ${resource.name}.`)];
  const [fault, counts, since, ids] = [el("div"), el("dl.figures"), el("p.count"), resource.withSteps(id)];
  resource.watch(signal, () => {
    fill(fault, resource.fault(node) && callout("bad", sentence(resource.fault(node))));
    fill(counts, figures(countsOf(resource, node)));
    fill(since, countedSince(resource));
  });
  const series = [
    [node.kind === "trigger" ? "Fired" : "Passed", "accent", (then) => resource.of(id, then).passed],
    ["Dropped", "warn", (then) => resource.dropped(ids, then)],
  ];
  return [
    nodeTitle(node), fault, counts, since,
    rateChart(resource, series, signal),
    node.madeBy || node.readers ? otherEnds(resource, node) : settings(node),
    dropExamples(resource, ids, signal),
    liveNotes(resource, { node: id }, { key: true, id: true, data: true }, signal),
    liveState(resource, node, signal),
  ];
}

function openAlerts(resource, signal) {
  const element = el("div", empty("Loading…"));
  const row = (alert) => el("li", el(
    "div.head", alert.since && time(alert.since, 0), pill("bad", alert.state),
    alert.key && link("a.name", { key: alert.key }, cut(alert.key, 200)), link("a.name.end", { node: alert.node }, alert.node),
  ));
  const refresh = async () => {
    const alerts = (await ask("keys", { ...resource.query, limit: ALERTS_SHOWN }, { signal })).flatMap((line) => line.alerts);
    const more = alerts.length >= ALERTS_SHOWN && el("span.count", "There may be more: see tocsin state --limit.");
    if (!isInUse(element)) fill(element, alerts.length ? [el("ul.notes", alerts.map(row)), more] : el("div.muted", "No alert is open."));
  };
  poll(2, signal, refresh, (error) => fill(element, empty(sentence(error.message))));
  return [el("h3", "Open alerts"), element];
}

export function resourceView(resource, signal) {
  const passed = (kind) => (then) => sum(resource.ofKind(kind).map((node) => resource.of(node.id, then).passed));
  const series = resource.isSensor ? [["Received", "accent", passed("source")], ["Fired", "good", passed("trigger")]] : [["Sent", "accent", passed("source")]];
  const [{ status, partitions }, since] = [resource.lines[0], el("p.count")];
  resource.watch(signal, () => fill(since, countedSince(resource)));
  const about = [`${status.kind} in ${status.namespace}`, partitions > 1 && `${partitions} partitions`];
  return [
    el("h2", el("small", about.filter(Boolean).join(" · ")), status.name),
    el("p.muted", "Pick a shape for its events, settings and state."),
    rateChart(resource, series, signal),
    since,
    dropCounts(resource, signal),
    resource.ofKind("step").some((node) => node.label === "alert") && openAlerts(resource, signal),
  ];
}
