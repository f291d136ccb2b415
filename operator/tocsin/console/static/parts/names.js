// Long names in little room. What a name shares with its neighbours gives way first, so the part that differs stays.

import { cut, el } from "../core/dom.js";

const SHORTEST_SHARED = 6;
const LONGEST_SHOWN = 300;
const WORDS = /[^-_./: ]*[-_./: ]*/g;

function sharedLength(a, b = "") {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length += 1;
  return length;
}

/** The start of the word in which the names part, unless that is a long way back. */
function splitPoint(name, shared) {
  const word = [...name.matchAll(WORDS)].findLast(({ index }) => index <= shared && index < name.length)?.index ?? 0;
  return shared - word > 12 ? shared - 4 : word;
}

/** Gives a function that makes the element for any one of these names. */
export function namer(names) {
  const sorted = [...new Set(names)].sort();
  const shared = new Map(sorted.map((name, index) => [name, Math.max(sharedLength(name, sorted[index - 1]), sharedLength(name, sorted[index + 1]))]));
  return (name) => {
    const at = splitPoint(name, shared.get(name) ?? 0);
    const parts = at < SHORTEST_SHARED ? [name] : [name.slice(0, at), name.slice(at)];
    const spans = parts.map((part, index) => el(index < parts.length - 1 ? "span.name.shared" : "span.name", cut(part, LONGEST_SHOWN)));
    return el("span.names", { title: cut(name, LONGEST_SHOWN) }, spans);
  };
}
