// The page of one Sensor or EventSource. It polls the overview, and fetches the graph again when that may have changed.

import { canvas } from "../canvas/canvas.js";
import { ask, poll } from "../core/api.js";
import { $, el, figures, fill, number, pill } from "../core/dom.js";
import { sum } from "../core/json.js";
import { redirect } from "../core/route.js";
import { healthOf } from "../model/health.js";
import { learnReasons } from "../model/reasons.js";
import { Resource } from "../model/resource.js";
import { explorerView } from "../views/explorer.js";
import { countKept, failedView } from "../views/failed.js";
import { firingsView, pendingView } from "../views/firings.js";
import { keyView } from "../views/key.js";
import { nodeView, resourceView } from "../views/node.js";
import { whyView } from "../views/why.js";
import { searches } from "./controls.js";
import { clearFrame, onRoute, pane, showDetails, showExplorer, showHealth, showLost, showTabs, showView } from "./frame.js";

function graphView(resource, signal) {
  const { element, draw } = canvas(signal);
  draw(resource);
  return element;
}

const badge = (tone, count) => count > 0 && pill(tone, number(count));

/** A Sensor's tabs, by their names in the address: each one's title and view. */
const TABS = new Map([
  ["", { title: () => "Graph", view: graphView }],
  ["firings", { title: () => "Firings", view: firingsView }],
  ["pending", { title: (resource) => ["Pending", badge("plain", resource.total("pending"))], view: pendingView }],
  ["failed", { title: (resource) => ["Failed", badge("bad", resource.total("failed"))], view: failedView }],
]);

function totals(resource) {
  const counted = (field) => sum(resource.ofKind("source").map((node) => resource.of(node.id)[field]));
  const dropped = ["Drops", resource.dropped([...resource.nodes.keys()])];
  if (!resource.isSensor) return [["Sent", counted("passed")], dropped];
  const rows = [
    ["Received", counted("received")], dropped, ["Fired", sum(resource.ofKind("trigger").map((node) => resource.of(node.id).passed))],
    ["Pending", resource.total("pending")], ["Failed", resource.total("failed"), "bad", "Firings that failed for good and are kept now"],
    ["Backlog", resource.total("lag")], ["Keys", resource.total("keys")], ["Timers", resource.total("timers")],
  ];
  // Only a leader knows them, and 0 would be a lie.
  return resource.isLed ? rows : rows.map(([label]) => [label, null]);
}

function chosenDetails(resource, { node, key, why }, signal) {
  if (why) return whyView(why, signal);
  if (key) return keyView(resource, key, signal);
  return node && nodeView(resource, node, signal);
}

function showResource(resource, signal) {
  const tabs = resource.isSensor ? TABS : new Map([...TABS].slice(0, 1));
  const panes = { explorer: pane(signal), view: pane(signal), details: pane(signal) };
  resource.watch(signal, () => {
    fill($("totals"), figures(totals(resource)));
    showTabs([...tabs].map(([name, { title }]) => [name, title(resource)]));
  });
  if (resource.isSensor) countKept(resource, signal);
  onRoute(signal, (now) => {
    const { view } = tabs.get(now.tab) ?? tabs.get("");
    // A list needs the whole width.
    const isGraph = view === graphView;
    panes.explorer([isGraph], (life) => showExplorer(isGraph && explorerView(resource, life)));
    panes.details([isGraph, now.node, now.key, now.why, now.why && searches], (life) => {
      const chosen = chosenDetails(resource, now, life);
      showDetails(chosen || (isGraph && resourceView(resource, life)), Boolean(chosen));
    });
    panes.view([view], (life) => showView(view(resource, life)));
  });
}

/** One that has no runner may still be listed, with the reason why it cannot run. */
async function absenceOf(query, refusal, signal) {
  const isIt = (line) => line.resource === query.resource && (query.namespace ?? line.namespace) === line.namespace;
  const lines = (await ask("roster", {}, { signal })).filter(isIt);
  if (!lines.length) return { tone: "warn", label: "Not found", title: `${query.resource} is not here`, hint: "It may have been removed, renamed or suspended." };
  if (lines.every((line) => line.status.ready)) throw refusal;
  return { ...healthOf(lines), title: `${query.resource} is not running` };
}

function showAbsence({ title, hint }, signal) {
  clearFrame(el("div.absence", el("h2", title), hint && el("p.muted", hint), el("a", { href: "#" }, "See all Sensors")));
  const details = pane(signal);
  onRoute(signal, ({ why }) => details([why, searches], (life) => showDetails(why && whyView(why, life), true)));
}

export function resourcePage(query, signal) {
  const content = pane(signal);
  let [resource, edition, drawn] = [null, "", ""];

  async function refresh() {
    await learnReasons(signal);
    const answer = await ask("overview", query, { signal, seconds: resource ? 5 : 30 });
    const lines = answer.filter((line) => line.status);
    if (new Set(lines.map((line) => line.namespace)).size > 1) return redirect({ resource: "", filter: lines[0].status.name });
    if (lines[0].edition !== edition) {
      const [graph] = await ask("graph", query, { signal });
      if (JSON.stringify(graph.nodes) !== drawn) resource = new Resource(graph);
      [edition, drawn] = [lines[0].edition, JSON.stringify(graph.nodes)];
    }
    resource.update(lines, answer.find((line) => line.faultsElsewhere)?.faultsElsewhere);
    const health = healthOf(lines);
    const faults = [...resource.nodes.values()].filter((node) => resource.isSensor && resource.fault(node));
    const remarks = [...faults.map((node) => `source ${node.label}: ${resource.fault(node)}`), ...answer.notices];
    showHealth({ ...health, messages: [...health.messages, ...remarks.map((text) => ["warn", text])] });
    content([resource], (life) => showResource(resource, life));
  }

  poll(1, signal, () => refresh().catch(async (error) => {
    if (error.status !== 404) throw error;
    const absence = await absenceOf(query, error, signal);
    showHealth(absence);
    content([absence.title], (life) => showAbsence(absence, life));
  }), showLost);
}
