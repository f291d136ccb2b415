// What is being looked at. It lives in the address, so links, reloads and the back button all work.

import { el } from "./dom.js";

const DETAILS = ["node", "key", "why"];

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function address(change) {
  const now = route();
  // Nothing of one resource's address means anything in another's.
  const isElsewhere = "resource" in change && change.resource !== now.resource;
  const isReplaced = (name) => isElsewhere || (DETAILS.includes(name) && DETAILS.some((each) => each in change));
  const wanted = Object.entries({ ...Object.fromEntries(Object.entries(now).filter(([name]) => !isReplaced(name))), ...change });
  return `#${new URLSearchParams(wanted.filter(([, value]) => value))}`;
}

export function go(change) {
  location.hash = address(change);
}

/** The same, leaving nothing for the back button to return to. */
export const redirect = (change) => location.replace(address(change));

function mark(anchor, change, now) {
  anchor.href = address(change);
  const isCurrent = Object.entries(change).every(([name, value]) => (now[name] ?? "") === value);
  anchor.ariaCurrent = isCurrent ? "true" : null;
  return anchor;
}

/** A link that changes part of the route, and keeps the rest as it is at the time of the click. */
export const link = (selector, change, ...children) => mark(el(selector, { "data-to": JSON.stringify(change) }, ...children), change, route());

export function refreshLinks() {
  const now = route();
  for (const anchor of document.querySelectorAll("a[data-to]")) mark(anchor, JSON.parse(anchor.dataset.to), now);
}
