// Notes, the steps of an event's path, as rows; and a live list of them.

import { ask, busReader, noteReader, poll } from "../core/api.js";
import { cut, el, empty, fill, isInUse, number, pill, sentence, time } from "../core/dom.js";
import { link } from "../core/route.js";
import { isFault } from "../model/reasons.js";
import { disclosure, gist, jsonTree } from "./json_tree.js";

const ROWS_KEPT = 50;
const TONES = new Map(Object.entries({
  sent: "good", passed: "good", emitted: "good", fired: "good", succeeded: "good", failed: "bad", kept: "bad",
  skipped: "bad", unread: "warn", retrying: "warn", "dead letter": "warn",
}));

export function toneOf({ outcome, reason }) {
  if (outcome === "dropped" && reason) return isFault(reason) ? "bad" : "warn";
  return TONES.get(outcome) ?? "plain";
}

export const idLink = (id) => link("a.id", { why: id }, el("code", { title: id }, id.length > 18 ? cut(id, 8) : id));
export const eventData = (data, label = "") => disclosure(label + gist(data), () => jsonTree(data));

/** The data of a large event is fetched only when it is opened. */
function dataOf({ event, node, time: when }, query) {
  if ("data" in event) return eventData(event.data);
  return "dataBytes" in event && disclosure(`${number(event.dataBytes)} bytes of data`, async () => {
    const [whole] = await ask("event", { ...query, node, time: when, id: event.id }, { seconds: 120 });
    return [whole.asArrived && el("div.count", "It has left the history. This is how it arrived on the bus."), jsonTree(whole.data)];
  });
}

/** `parts` says which of the node, the key, the ID and the data to show, and `of` which resource the note is of. */
export function noteRow(note, parts) {
  const id = note.firing || note.event?.id;
  const head = el(
    "div.head",
    time(note.time),
    pill(toneOf(note), note.reason || note.outcome),
    parts.node && link("a.name", { ...parts.of, node: note.node }, note.node),
    parts.key && note.key && link("a.name", { ...parts.of, key: note.key }, cut(note.key, 200)),
    parts.id && id && idLink(id),
  );
  return el("li", head, note.detail && el("div.detail", note.detail), parts.data && note.event && dataOf(note, parts.of));
}

/** Newest first. `taken` is given every note that is fetched, shown or not. */
export function liveNotes(resource, query, parts, signal, taken = () => {}) {
  const [list, remark] = [el("ul.notes"), el("div", empty("Loading…"))];
  // What a Sensor publishes is on the bus, and not in its history.
  const published = query.node?.startsWith("published/") && { node: query.node.replace("published/", "source/") };
  const reader = resource.isSensor && !published ? noteReader : busReader;
  const read = reader({ ...resource.query, limit: ROWS_KEPT, ...query, ...published }, signal);
  let unshown = [];
  const refresh = async () => {
    const { notes, missed } = await read();
    taken(notes);
    unshown = [...unshown, ...notes].slice(-ROWS_KEPT);
    const isHeld = list.children.length > 0 && (isInUse(list) || list.querySelector("details[open]"));
    if (!isHeld) {
      list.prepend(...unshown.splice(0).reverse().map((note) => noteRow(note, { ...parts, of: resource.query })));
      [...list.children].slice(ROWS_KEPT).forEach((row) => row.remove());
    }
    const state = isHeld ? "Paused while you look." : missed ? "Live. Too many to show them all." : "Live.";
    const absence = resource.lines[0].history === 0 ? "None are kept: spec.state.history is 0." : "Nothing lately. Events appear here as they come.";
    fill(remark, list.children.length ? el("span.count", state) : empty(absence));
  };
  poll(1, signal, refresh, (error) => fill(remark, empty(sentence(error.message))));
  return el("section.events", el("h3", "Events"), remark, list);
}
