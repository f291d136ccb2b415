// Any JSON value, whole and exact, as a tree that opens a branch at a time and can be copied.

import { button, counted, cut, el, fill, put } from "../core/dom.js";
import { isBranch } from "../core/json.js";

const ITEMS_AT_ONCE = 100;
const OPEN_DEPTH = 3;
const OPEN_ITEMS = 20;
const GIST_LETTERS = 200;

const isRequest = (value) => isBranch(value) && Object.hasOwn(value, "body");

/** One line of it. Of a request that is the body, since every request's headers look alike. */
export const gist = (value) => cut(JSON.stringify(isRequest(value) && Object.hasOwn(value, "header") ? value.body : value), GIST_LETTERS);

function entriesOf(value) {
  const entries = Object.entries(value);
  return isRequest(value) ? entries.sort(([a], [b]) => (b === "body") - (a === "body")) : entries;
}

/** The style sheet puts the quotes round a text, so that they are not selected with it. */
const leaf = (value) => (typeof value === "string" ? el(`span.value.text.${value.includes("\n") ? "lines" : ""}`, value) : el("span.value", JSON.stringify(value)));

function items(value, path, options) {
  const [list, entries] = [el("ul"), entriesOf(value)];
  function showFrom(start) {
    const end = start + ITEMS_AT_ONCE;
    list.append(...entries.slice(start, end).map(([name, item]) => row(name, item, [...path, name], options)));
    if (end >= entries.length) return;
    const more = el("li", button(`Show more (${entries.length - end} left)`, () => {
      more.remove();
      showFrom(end);
    }));
    list.append(more);
  }
  showFrom(0);
  return list;
}

function row(name, value, path, options) {
  const field = el("span.field", options.onField?.(name, path) ?? name);
  const size = isBranch(value) ? Object.keys(value).length : 0;
  if (!size) return el("li.leaf", field, leaf(value));
  const place = JSON.stringify(path);
  const details = el("details", el("summary", field, el("span.size", counted(size, Array.isArray(value) ? "item" : "field"))));
  const show = () => details.open && details.children.length === 1 && details.append(items(value, path, options));
  const startsOpen = path.length <= options.depth && (size <= OPEN_ITEMS || name === "body") && place !== '["header"]';
  details.open = options.opened.get(place) ?? startsOpen;
  details.addEventListener("toggle", () => {
    options.opened.set(place, details.open);
    show();
  });
  show();
  return el("li", details);
}

function copyButton(text) {
  const copy = button("Copy", async () => {
    // There is no clipboard to write to on a plain HTTP address other than localhost.
    const done = await navigator.clipboard?.writeText(text()).then(() => true, () => false);
    if (!done) return put(copy.parentElement, el("pre", text()));
    fill(copy, "Copied");
    setTimeout(() => fill(copy, "Copy"), 1500);
  }, { class: "copy" });
  return copy;
}

function fingerprint(text) {
  let hash = 0;
  for (let index = 0; index < text.length; index += 1) hash = (hash * 31 + text.charCodeAt(index)) | 0;
  return hash;
}

/** `opened` remembers which branches were opened and shut, for the next tree that is given it.
 *  `onField(name, path)` may give an element to show in place of a field's name. */
export function jsonTree(value, { opened = new Map(), depth = OPEN_DEPTH, onField } = {}) {
  const content = isBranch(value) && Object.keys(value).length ? items(value, [], { opened, depth, onField }) : leaf(value);
  // By the fingerprint, `fill` sees a change inside a shut branch.
  return el("div.tree", { "data-fingerprint": fingerprint(JSON.stringify(value)) }, copyButton(() => JSON.stringify(value, null, 2)), content);
}

/** Gives a `jsonTree(name, value)` for state that is drawn again and again: each name's branches stay as they were left. */
export function steadyTrees() {
  const memories = new Map();
  return (name, value) => jsonTree(value, { opened: memories.get(name) ?? memories.set(name, new Map()).get(name) });
}

/** One line that opens into what `content()` gives, which may be a promise. */
export function disclosure(summary, content) {
  const body = el("div");
  const details = el("details.data", el("summary", summary), body);
  details.addEventListener("toggle", async () => {
    if (!details.open || body.querySelector(".tree, pre")) return;
    put(body, el("div.muted", "Loading…"));
    try {
      put(body, await content());
    } catch (error) {
      put(body, el("div.muted", error.message));
    }
  });
  return details;
}
