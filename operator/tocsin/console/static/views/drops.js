// What some nodes have dropped, by reason, with recent examples of each.

import { ask, newestFirst, poll } from "../core/api.js";
import { el, fill, isInUse, number, pill, sentence } from "../core/dom.js";
import { link } from "../core/route.js";
import { isFault } from "../model/reasons.js";
import { noteRow } from "../parts/notes.js";

const EXAMPLES = 3;

/** Faults first. */
function dropsOf(graph, ids) {
  const ofNode = (node) => ["dropped", "skipped"].flatMap((outcome) =>
    Object.entries(graph.of(node)[outcome] ?? {}).map(([reason, count]) => ({ node, outcome, reason, count })));
  return ids.flatMap(ofNode).sort((a, b) => isFault(b.reason) - isFault(a.reason));
}

const heading = ({ node, outcome, reason, count }, isNamed) => [
  pill(isFault(reason) ? "bad" : "warn", reason), el("strong", number(count)), outcome === "skipped" && el("span.muted", "values skipped"),
  isNamed && link("a.name.end", { node }, node),
];

/** Counts alone, each with a link to the shape that has its examples. */
export function dropCounts(graph, signal) {
  const element = el("div");
  graph.watch(signal, () => {
    const drops = dropsOf(graph, [...graph.nodes.keys()]);
    const overlap = drops.length > 1 && el("p.count", "An event that takes several paths can be dropped on each.");
    fill(element, drops.length > 0 && [el("h3", "Drops"), el("ul.notes", drops.map((drop) => el("li", el("div.head", heading(drop, true))))), overlap]);
  });
  return element;
}

export function dropExamples(resource, ids, signal) {
  const element = el("section.drops", { hidden: "" }, el("h3", "Drops, with the latest of each"));
  const blocks = new Map();
  const blockOf = ({ node, reason }) => {
    const name = `${node} ${reason}`;
    if (!blocks.has(name)) blocks.set(name, element.appendChild(el("div.reason", el("div.head"), el("ul.notes"))));
    return blocks.get(name);
  };
  resource.watch(signal, () => {
    const drops = dropsOf(resource, ids);
    for (const drop of drops) fill(blockOf(drop).firstChild, heading(drop, ids.length > 1));
    // A restart takes the counts away.
    const current = drops.map(blockOf);
    blocks.forEach((block) => (block.hidden = !current.includes(block)));
    element.hidden = !drops.length;
  });

  async function refresh() {
    const drops = dropsOf(resource, ids);
    const stale = drops.filter((drop) => blockOf(drop).fetchedAt !== drop.count && !isInUse(blockOf(drop)) && !blockOf(drop).querySelector("details[open]"));
    if (!stale.length) return;
    const notes = (await ask("drops", { ...resource.query, nodes: ids.join() }, { signal })).sort(newestFirst);
    for (const drop of stale) {
      const rows = notes.filter(({ node, reason }) => node === drop.node && reason === drop.reason).slice(0, EXAMPLES)
        .map((note) => noteRow(note, { key: true, id: true, data: true, of: resource.query }));
      fill(blockOf(drop).lastChild, rows.length ? rows : el("li.muted", "No example is kept."));
      blockOf(drop).fetchedAt = drop.count;
    }
  }
  const trouble = element.appendChild(el("div.count"));
  poll(2, signal, () => refresh().then(() => fill(trouble)), (error) => fill(trouble, sentence(error.message)));
  return element;
}
