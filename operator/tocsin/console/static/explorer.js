// The tree on the left: the resource's nodes with their counts, and its keys.

import { ask, poll } from "./api.js";
import { $, el, empty, fill, isInUse, number } from "./dom.js";
import { go, link, refreshLinks } from "./route.js";

const KEYS_SHOWN = 50;
const GROUPS = [
  ["Sources", "source"], ["Dependencies", "dependency"], ["Rules", "rule", "join", "step"], ["Triggers", "trigger", "dead-letter"],
  ["Published", "published"],
];

function showTree(resource, signal) {
  const counts = new Map([...resource.nodes.keys()].map((id) => [id, el("span.count")]));
  const item = ({ id, kind, label }) => el("li", link(`a.${kind}`, { node: id }, el("span.dot"), el("span.name", label), counts.get(id)));
  const group = ([title, ...kinds]) => {
    const nodes = resource.ofKind(...kinds);
    return nodes.length ? [el("details", { open: "" }, el("summary", title), el("ul", nodes.map(item)))] : [];
  };
  $("tree").replaceChildren(...GROUPS.flatMap(group));
  resource.watch(signal, () => counts.forEach((element, id) => fill(element, number(resource.of(id).passed))));
}

function showKeys(resource, signal) {
  const [list, filter] = [$("key-list"), $("key-filter")];
  const failed = (error) => signal.aborted || fill(list, empty(error.message));
  async function refresh() {
    const prefix = filter.value;
    const lines = await ask("keys", { ...resource.query, prefix, limit: KEYS_SHOWN }, { signal });
    if (prefix !== filter.value) return;
    const keys = lines.flatMap((line) => line.keys).sort(new Intl.Collator("en", { numeric: true }).compare);
    const items = keys.map((key) => el("li", link("a", { key }, el("span.name", key))));
    const more = keys.length >= KEYS_SHOWN && empty("These were seen last. Type to find others.");
    fill(list, keys.length ? [el("ul", items), more] : empty(prefix ? "No key starts so." : "No key has state yet."));
    refreshLinks(list);
  }
  filter.value = "";
  fill(list, empty("Loading…"));
  filter.addEventListener("input", () => refresh().catch(failed), { signal });
  filter.addEventListener("keydown", (event) => event.key === "Enter" && filter.value && go({ key: filter.value }), { signal });
  // A search may walk a million keys, so only typing repeats it.
  poll(5, signal, () => filter.value || (list.querySelector("ul") && isInUse(list)) || refresh(), failed);
  resource.watch(signal, () => fill($("key-count"), number(resource.total("keys"))));
}

function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  const stops = [...$("explorer").querySelectorAll("summary, a, input")].filter((stop) => stop.checkVisibility());
  stops[stops.indexOf(event.target) + step]?.focus();
  event.preventDefault();
}

export function showExplorer(resource, signal) {
  showTree(resource, signal);
  $("keys").hidden = !resource.ofKind("dependency").some((node) => node.settings.key);
  if (!$("keys").hidden) showKeys(resource, signal);
  $("explorer").addEventListener("keydown", moveFocus, { signal });
}
