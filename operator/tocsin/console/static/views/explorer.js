// The tree on the left: a graph's nodes with their counts, and a running Sensor's keys.

import { ask, poll } from "../core/api.js";
import { el, empty, fill, filterBox, isInUse, matches, number, sentence } from "../core/dom.js";
import { go, link } from "../core/route.js";
import { namer } from "../parts/names.js";

const KEYS_SHOWN = 50;
const FILTER_FROM = 15;
const GROUPS = [
  ["Sources", "source"], ["Dependencies", "dependency"], ["Rules", "rule", "join", "step"], ["Triggers", "trigger", "dead-letter"],
  ["Published", "published"],
];

export function nodeTree(graph, signal) {
  const nodes = [...graph.nodes.values()];
  const name = namer(nodes.map((node) => node.label));
  const items = new Map(nodes.map((node) => [node, el("li", link(`a.${node.kind}`, { node: node.id }, el("span.dot"), name(node.label), el("span.count")))]));
  const group = ([title, ...kinds]) => el("details", { open: "" }, el("summary", title), el("ul", graph.ofKind(...kinds).map((node) => items.get(node))));
  const filter = filterBox("Filter the shapes", () => items.forEach((item, node) => (item.hidden = !matches(`${node.rule ?? ""} ${node.label}`, filter.value))));
  graph.watch(signal, () => items.forEach((item, node) => {
    item.classList.toggle("faulty", Boolean(graph.fault(node)));
    fill(item.querySelector(".count"), graph.fault(node) ? "Fault" : number(graph.of(node.id).passed));
  }));
  return el("div", { id: "tree" }, nodes.length >= FILTER_FROM && filter, GROUPS.map(group));
}

function keyList(resource, signal) {
  const [list, count] = [el("div", { id: "key-list" }, empty("Loading…")), el("span.count")];
  const failed = (error) => signal.aborted || fill(list, empty(sentence(error.message)));
  const filter = filterBox("Keys that start with…", () => refresh().catch(failed));
  async function refresh() {
    const prefix = filter.value;
    const lines = await ask("keys", { ...resource.query, prefix, limit: KEYS_SHOWN }, { signal });
    if (prefix !== filter.value) return;
    const keys = lines.flatMap((line) => line.keys).sort(new Intl.Collator("en", { numeric: true }).compare);
    const name = namer(keys);
    const more = keys.length >= KEYS_SHOWN && empty("These were seen last. Type to find others.");
    const absence = empty(prefix ? "No key starts so." : "No key has state yet.");
    fill(list, keys.length ? [el("ul", keys.map((key) => el("li", link("a", { key }, name(key))))), more] : absence);
  }
  filter.addEventListener("keydown", (event) => event.key === "Enter" && filter.value && go({ key: filter.value }));
  // A search may walk a million keys, so only typing repeats it.
  poll(5, signal, () => filter.value || (list.querySelector("ul") && isInUse(list)) || refresh(), failed);
  resource.watch(signal, () => fill(count, number(resource.total("keys"))));
  return el("details", { id: "keys", open: "" }, el("summary", "Keys", count), filter, list);
}

function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  const stops = [...event.currentTarget.querySelectorAll("summary, a, input")].filter((stop) => stop.checkVisibility());
  stops[stops.indexOf(event.target) + step]?.focus();
  event.preventDefault();
}

export function explorerView(resource, signal) {
  const isKeyed = resource.ofKind("dependency", "rule").some((node) => node.settings.key);
  return el("div", { onkeydown: moveFocus }, nodeTree(resource, signal), isKeyed && keyList(resource, signal));
}
