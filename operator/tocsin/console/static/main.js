// The page: it polls the overview, and shows the views that the address asks for. Each view lives until its signal.

import { ask, poll } from "./api.js";
import { showCanvas } from "./canvas.js";
import { $, el, figures, fill, number, sentence } from "./dom.js";
import { showExplorer } from "./explorer.js";
import { failedView, firingsView } from "./firings.js";
import { keyView } from "./key_view.js";
import { Resource, sum } from "./model.js";
import { nodeView, resourceView } from "./node_view.js";
import { go, refreshLinks, route } from "./route.js";
import { whyView } from "./why_view.js";

const LISTINGS = new Map([["firings", firingsView], ["failed", failedView]]);

/** A part of the page, whose view is replaced only when what it depends on has changed. */
function pane() {
  let [shown, life] = [[], new AbortController()];
  return (inputs, show) => {
    if (inputs.every((input, index) => input === shown[index])) return;
    life.abort();
    [shown, life] = [inputs, new AbortController()];
    show(life.signal);
  };
}

const panes = { frame: pane(), listing: pane(), inspector: pane() };
let resources = [];
// What the graphs were fetched for. Empty after a lost connection, since the manifests may have been edited.
let fetchedFor = "";
let reveal = () => {};

function chosen() {
  const { resource: name, namespace } = route();
  const named = resources.find(({ query }) => query.resource === name && (namespace ?? query.namespace) === query.namespace);
  return named ?? resources[0];
}

function showHealth(tone, text, messages) {
  $("health").className = `pill ${tone}`;
  fill($("health"), text);
  fill($("banner"), messages.map(([level, message]) => el(`p.${level}`, sentence(message))));
}

function showStatus(resource) {
  const statuses = resource.lines.map((line) => line.status);
  const where = (status) => (resource.lines[0].partitions > 1 ? `partition ${status.partition}: ` : "");
  const standbys = statuses.filter((status) => resource.isSensor && status.ready && !status.leader);
  const absent = (resource.lines[0].partitions ?? 1) - statuses.length;
  const messages = [
    ...statuses.flatMap((status) => (status.problem ? [["bad", where(status) + status.problem.message]] : [])),
    ...statuses.flatMap((status) => status.warnings.map((warning) => ["warn", where(status) + warning.message])),
    ...standbys.map((status) => ["plain", `${where(status)}this is a standby: the leader has the counts and the state`]),
    ...(absent > 0 ? [["warn", `${absent} of its partitions are not shown here`]] : []),
  ];
  if (statuses.some((status) => !status.ready)) showHealth("bad", "Not ready", messages);
  else showHealth(standbys.length ? "plain" : "good", standbys.length ? "Standby" : "Running", messages);

  const counted = (field) => sum(resource.ofKind("source").map((node) => resource.of(node.id)[field]));
  const dropped = ["Drops", sum([...resource.nodes.keys()].map((id) => resource.dropped(id)))];
  const total = (label, field, tone) => [label, resource.total(field), tone];
  fill($("totals"), figures(resource.isSensor ? [
    ["Received", counted("received")], dropped, total("Fired", "fired"), total("Pending", "pending"),
    total("Failed", "failed", "bad"), total("Backlog", "lag"), total("Keys", "keys"), total("Timers", "timers"),
  ] : [["Sent", counted("passed")], dropped]));
  $("failed-count").hidden = !resource.total("failed");
  fill($("failed-count"), number(resource.total("failed")));
}

function showFrame(resource, signal) {
  document.title = `${resource.name} · Tocsin`;
  $("resource").selectedIndex = resources.indexOf(resource);
  for (const tab of $("tabs").children) tab.hidden = !resource.isSensor && LISTINGS.has(tab.dataset.tab);
  resource.watch(signal, () => showStatus(resource));
  showExplorer(resource, signal);
  reveal = showCanvas(resource, signal);
}

function details(resource, { node, key, why }, signal) {
  if (why) return whyView(why, signal);
  if (key) return keyView(resource, key, signal);
  return node ? nodeView(resource, node, signal) : resourceView(resource, signal);
}

function show() {
  const [resource, now] = [chosen(), route()];
  if (!resource) return;
  const listing = resource.isSensor ? LISTINGS.get(now.tab) : undefined;
  [$("graph").hidden, $("listing").hidden] = [Boolean(listing), !listing];
  panes.frame([resource], (signal) => showFrame(resource, signal));
  panes.listing([resource, listing], (signal) => $("listing").replaceChildren(el("div", [listing?.(resource, signal)])));
  panes.inspector([resource, now.node, now.key, now.why], (signal) => {
    $("inspector").replaceChildren(el("div", details(resource, now, signal)));
    $("inspector").scrollTop = 0;
    if (now.node && !listing) reveal(now.node);
  });
  refreshLinks();
}

async function refresh() {
  const identity = (line) => `${line.namespace} ${line.resource}`;
  const overview = Map.groupBy(await ask("overview", {}, { seconds: 5 }), identity);
  const editions = [...overview].map(([name, [line]]) => `${name} ${line.status.generation}`).join();
  if (editions !== fetchedFor) {
    const graphs = [...Map.groupBy(await ask("graph"), identity)].filter(([name]) => overview.has(name));
    resources = graphs.map(([, [line]]) => new Resource(line.resource, line.namespace, line.nodes));
    const isSpread = new Set(resources.map(({ query }) => query.namespace)).size > 1;
    $("resource").replaceChildren(...resources.map(({ name, query }) => new Option(isSpread ? `${name} (${query.namespace})` : name)));
    $("resource").disabled = false;
    fetchedFor = editions;
  }
  document.body.dataset.connection = "live";
  for (const resource of resources) resource.update(overview.get(identity(resource.query)));
  show();
}

function lost(error) {
  fetchedFor = "";
  document.body.dataset.connection = "lost";
  showHealth("bad", "Disconnected", [["bad", `${error.message}. What you see may be out of date. Trying again…`]]);
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    document.documentElement.dataset.theme = theme;
    $("theme").textContent = theme === "dark" ? "Light" : "Dark";
    document.dispatchEvent(new Event("theme"));
  };
  system.addEventListener("change", apply);
  $("theme").addEventListener("click", () => {
    localStorage.setItem("theme", $("theme").textContent.toLowerCase());
    apply();
  });
  apply();
}

function setUpControls() {
  for (const tab of $("tabs").children) tab.dataset.to = JSON.stringify({ tab: tab.dataset.tab });
  $("resource").addEventListener("change", () => go({ ...resources[$("resource").selectedIndex].query, node: "", tab: "" }));
  $("search").addEventListener("submit", (event) => {
    event.preventDefault();
    go({ why: $("search-id").value.trim() });
  });
  document.addEventListener("keydown", (event) => {
    // In a field with text, Escape clears that first.
    if (event.target.matches("input, select") && (event.key !== "Escape" || event.target.value)) return;
    if (event.key === "Escape") go({ node: "" });
    if (event.key === "/") {
      event.preventDefault();
      $("search-id").focus();
      $("search-id").select();
    }
  });
  addEventListener("hashchange", show);
}

setUpTheme();
setUpControls();
poll(1, null, refresh, lost);
