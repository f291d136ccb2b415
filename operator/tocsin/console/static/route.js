// What is being looked at. It lives in the address, so links, reloads and the back button all work.

import { el } from "./dom.js";

const DETAILS = ["node", "key", "why"];

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function address(change) {
  const kept = Object.entries(route()).filter(([name]) => !(DETAILS.includes(name) && DETAILS.some((each) => each in change)));
  const wanted = Object.entries({ ...Object.fromEntries(kept), ...change });
  return `#${new URLSearchParams(wanted.filter(([, value]) => value))}`;
}

export function go(change) {
  location.hash = address(change);
}

/** A link that changes part of the route, and keeps the rest as it is at the time of the click. */
export const link = (selector, change, ...children) =>
  el(selector, { href: address(change), "data-to": JSON.stringify(change) }, ...children);

export function refreshLinks(root = document) {
  const now = { tab: "graph", ...route() };
  for (const anchor of root.querySelectorAll("a[data-to]")) {
    const change = JSON.parse(anchor.dataset.to);
    anchor.href = address(change);
    if (Object.entries(change).every(([name, value]) => now[name] === value)) anchor.ariaCurrent = "true";
    else anchor.removeAttribute("aria-current");
  }
}
