// Everything that runs here: as a list with the worst first, and as the chains that its Sensors make.

import { canvas } from "../canvas/canvas.js";
import { counted, el, empty, fill, filterBox, matches, number, pill, sentence } from "../core/dom.js";
import { link, route } from "../core/route.js";
import { Chains } from "../model/chains.js";
import { namer } from "../parts/names.js";
import { pager, table } from "../parts/table.js";

const ROWS = 50;
const MOST_NEIGHBOURS = 3;
const MOST_LINKS_DRAWN = 200;
const COLUMNS = [["Name", "wide"], ["State", "wide"], ...["Events", "Fired", "Pending", "Failed", "Backlog"].map((name) => [name, "figure"])];

function neighbours(words, summaries) {
  const all = [...new Set(summaries)];
  const links = all.slice(0, MOST_NEIGHBOURS).map((each, index) => [index > 0 && ", ", link("a", each.query, each.name)]);
  return all.length > 0 && [` · ${words} `, links, all.length > MOST_NEIGHBOURS && ` and ${all.length - MOST_NEIGHBOURS} more`];
}

function row(summary, name, links, isSpread) {
  const { query, isSensor, total, messages, faults } = summary;
  const about = [
    isSensor ? "Sensor" : "EventSource", summary.pool ? ` in the pool ${summary.pool}` : summary.poolPod && " in a pool", isSpread && ` in ${query.namespace}`,
    neighbours("reads", links.filter((each) => each.reader === summary).map((each) => each.maker)),
    neighbours("feeds", links.filter((each) => each.maker === summary).map((each) => each.reader)),
  ];
  const state = [
    el("div.pills", pill(summary.tone, summary.label), faults > 0 && pill("bad", `${counted(faults, "event")} in error`)),
    messages.slice(0, 2).map(([tone, text]) => el(`div.remark.${tone}`, sentence(text))),
  ];
  const figure = (field) => isSensor && (summary.knows(field) ? number(total(field)) : "–");
  const failed = total("failed") ? link("a", { ...query, tab: "failed" }, pill("bad", number(total("failed")))) : figure("failed");
  return [
    [link("a.title", query, name(summary.name)), el("div.count", about)], state,
    isSensor ? figure("received") : summary.sent !== undefined && number(summary.sent), figure("fired"), figure("pending"), failed, figure("lag"),
  ];
}

export function rosterView(roster, signal) {
  const [list, pages] = [el("div"), el("div.end")];
  let start = 0;
  const filter = filterBox("Filter by name, pool or state", () => turn(-Infinity), route().filter);
  const isWanted = ({ query, pool, label, messages }) => matches([query.resource, query.namespace, pool, label, ...messages.map(([, text]) => text)].join(" "), filter.value);

  function turn(by = 0) {
    const wanted = roster.summaries.filter(isWanted);
    start = Math.max(0, Math.min(start + by * ROWS, Math.floor((wanted.length - 1) / ROWS) * ROWS));
    const shown = wanted.slice(start, start + ROWS);
    const name = namer(shown.map((each) => each.name));
    const isSpread = new Set(roster.summaries.map((each) => each.query.namespace)).size > 1;
    const absence = filter.value ? "Nothing here matches that." : "No Sensor or EventSource runs here.";
    fill(list, shown.length ? table(COLUMNS, shown.map((each) => row(each, name, roster.links, isSpread))) : empty(absence));
    fill(pages, pager({ start, shown: shown.length, total: wanted.length }, turn));
  }
  // A row that is replaced between a press and its release is not clicked.
  roster.addEventListener("update", () => list.matches(":active") || turn(), { signal });
  turn();
  return el("div.listing", el("div.toolbar", filter, pages), list);
}

export function chainsView(roster, signal) {
  const { element, draw } = canvas(signal);
  const [filter, remark] = [filterBox("Only links of Sensors named…", () => show()), el("span.muted")];
  let [chains, drawn] = [null, null];
  function show() {
    const wanted = roster.links.filter(({ maker, reader }) => matches(maker.name, filter.value) || matches(reader.name, filter.value));
    const links = wanted.slice(0, MOST_LINKS_DRAWN);
    const outline = links.map(({ maker, reader, event }) => [maker.name, event, reader.name].join()).sort().join(" ");
    if (outline !== drawn) draw((chains = new Chains(links)), { refit: true });
    drawn = outline;
    chains.update(roster.summaries);
    fill(remark, links.length < wanted.length ? `Showing ${links.length} of ${counted(wanted.length, "link")}.` : counted(links.length, "link"));
  }
  roster.addEventListener("update", show, { signal });
  show();
  return [el("div.toolbar", filter, remark), element];
}
