// Notes, the steps of an event's path, as rows; and a live list of them.

import { busReader, noteReader, poll } from "./api.js";
import { data, el, empty, fill, isInUse, pill, time } from "./dom.js";
import { isFault } from "./model.js";
import { link } from "./route.js";

const ROWS_KEPT = 50;
const TONES = {
  sent: "good", passed: "good", emitted: "good", fired: "good", succeeded: "good", failed: "bad", kept: "bad",
  skipped: "bad", unread: "warn", retrying: "warn", "dead letter": "warn",
};

export function toneOf({ outcome, reason }) {
  if (outcome === "dropped") return isFault(reason) ? "bad" : "warn";
  return TONES[outcome] ?? "plain";
}

/** `parts` says which of the node, the key, the ID and the data to show, and `of` which resource if not this one. */
export function noteRow(note, parts) {
  const id = note.firing || note.event?.id;
  const head = el(
    "div.head",
    time(note.time),
    pill(toneOf(note), note.reason || note.outcome),
    parts.node && link("a.name", { ...parts.of, node: note.node }, note.node),
    parts.key && note.key && link("a.name", { ...parts.of, key: note.key }, note.key),
    parts.id && id ? link("a.name", { why: id }, el("code", id.length > 18 ? `${id.slice(0, 8)}…` : id)) : el("span"),
  );
  return el("li", head, note.detail && el("div", note.detail), parts.data && note.event && data(note.event));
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
      list.prepend(...unshown.splice(0).reverse().map((note) => noteRow(note, parts)));
      [...list.children].slice(ROWS_KEPT).forEach((row) => row.remove());
    }
    const state = isHeld ? "Paused while you look." : missed ? "Live. Too many to show them all." : "Live.";
    const absence = resource.lines[0].history === 0 ? "None are kept: spec.state.history is 0." : "Nothing lately. Events appear here as they come.";
    fill(remark, list.children.length ? el("span.count", state) : empty(absence));
  };
  poll(1, signal, refresh, (error) => fill(remark, empty(error.message)));
  return [el("h3", "Events"), remark, list];
}
