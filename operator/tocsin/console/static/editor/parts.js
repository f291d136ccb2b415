// Small parts that the editor's views share: icons, dialogs and menus.

import { button, el, filterBox, matches, put } from "../core/dom.js";

const ICONS = {
  plus: "M8 3v10M3 8h10", close: "M4 4l8 8M12 4l-8 8", up: "M8 13V3M4 7l4-4 4 4", down: "M8 3v10M4 9l4 4 4-4",
  undo: "M6 3L3 6l3 3M3 6h6.5a3.5 3.5 0 010 7H6", redo: "M10 3l3 3-3 3M13 6H6.5a3.5 3.5 0 000 7H10",
  grip: "M3 5h10M3 8h10M3 11h10", link: "M4 3v4a3 3 0 003 3h6M10 7l3 3-3 3", previous: "M10 3L5 8l5 5", next: "M6 3l5 5-5 5",
};
const MENU = { width: 340, height: 440, margin: 8 };

export function iconButton(icon, label, onclick, attributes = {}) {
  const drawn = el("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, el("path", { d: ICONS[icon] }));
  return el("button.icon", { type: "button", "aria-label": label, title: label, onclick, ...attributes }, drawn);
}

/** It closes by Escape, by a press outside it, or when the address changes. */
function modal(selector, label, ...content) {
  const closed = new AbortController();
  const dialog = el(selector, {
    "aria-label": label,
    // The page's own keys are not for here.
    onkeydown: (event) => event.stopPropagation(),
    onpointerdown: (event) => event.target === dialog && dialog.close(),
    onclose: () => {
      closed.abort();
      dialog.remove();
    },
  }, el("div.inside", content));
  addEventListener("popstate", () => dialog.close(), { signal: closed.signal });
  document.body.append(dialog);
  dialog.showModal();
  return { dialog, signal: closed.signal };
}

/** Gives its `body`, a `signal` that ends with it, and `close()`. */
export function openDialog(title) {
  const body = el("div.body");
  const { dialog, signal } = modal("dialog.sheet", title, el("div.head", el("h2", title), iconButton("close", "Close", () => dialog.close())), body);
  return { body, signal, close: () => dialog.close() };
}

/** Items are {group, label, hint, tone, run}. Typing narrows them, and Enter takes the first. */
export function openMenu(label, anchor, items) {
  const list = el("div.items");
  const show = () => {
    const named = (item) => matches(`${item.label} ${item.group}`, filter.value);
    const wanted = items.some(named) ? items.filter(named) : items.filter((item) => matches(item.hint ?? "", filter.value));
    const isExact = (item) => item.label.toLowerCase() === filter.value.trim().toLowerCase();
    const row = (item) => button([el(`span.dot.${item.tone ?? "plain"}`), el("strong", item.label), el("span.muted", item.hint)], () => {
      dialog.close();
      item.run();
    }, { "data-focus": false, title: item.hint });
    const groups = Map.groupBy(wanted.toSorted((a, b) => isExact(b) - isExact(a)), (item) => item.group);
    put(list, wanted.length ? [...groups].map(([group, each]) => [el("h3", group), each.map(row)]) : el("p.empty", "Nothing matches that."));
  };
  const filter = filterBox(label, show);
  show();
  const { dialog } = modal("dialog.menu", label, filter, list);
  dialog.addEventListener("keydown", (event) => {
    const stops = [filter, ...list.querySelectorAll("button")];
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by) stops.at((stops.indexOf(event.target) + by) % stops.length).focus();
    else if (event.key === "Enter" && event.target === filter) stops[1]?.click();
    else return;
    event.preventDefault();
  });
  const { left, bottom } = anchor.getBoundingClientRect();
  const within = (wish, size, room) => `${Math.max(MENU.margin, Math.min(wish, room - size - MENU.margin))}px`;
  Object.assign(dialog.style, { left: within(left, MENU.width, innerWidth), top: within(bottom + 4, Math.min(MENU.height, dialog.offsetHeight), innerHeight) });
}
