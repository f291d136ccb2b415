// Making elements. Text only ever becomes a text node, so nothing in an event can be markup.

export const $ = (id) => document.getElementById(id);

/** el("a.name", {href}, "text", child). Attributes are optional; null, false and "" children are left out. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...present(rest));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Replaces the content only if it differs, so that focus, selections and open details last. */
export function fill(container, ...children) {
  const fresh = el("div", ...present(children));
  if (container.shown === fresh.innerHTML) return;
  container.shown = fresh.innerHTML;
  const links = () => [...container.querySelectorAll("a")];
  const focused = links().find((link) => link === document.activeElement)?.dataset.to;
  container.replaceChildren(...fresh.childNodes);
  if (focused) links().find((link) => link.dataset.to === focused)?.focus({ preventScroll: true });
}

/** Live lists hold still under the pointer and the keyboard, or nothing in them could be picked. */
export const isInUse = (list) => list.matches(":hover, :has(:focus-visible)");

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
export const short = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3, notation: "compact" });
export const empty = (text) => el("p.empty", text);
export const pill = (tone, text) => el(`span.pill.${tone}`, text);
export const callout = (tone, text) => el(`p.callout.${tone}`, text);
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function time(text, digits = 3) {
  const moment = new Date(text);
  const clock = { hourCycle: "h23", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  const isToday = moment.toDateString() === new Date().toDateString();
  const more = isToday ? { fractionalSecondDigits: digits || undefined } : { month: "short", day: "numeric" };
  return el("time", { datetime: text, title: text }, moment.toLocaleString("en", { ...clock, ...more }));
}

/** Rows of [label, value, tone]. */
export const figures = (rows) =>
  rows.map(([label, value, tone]) => el(`div.${(value && tone) || ""}`, el("dt", label), el("dd", number(value))));

/** The leaves of a JSON value, as [path, value]. */
export function leaves(value, path = "") {
  const isBranch = value?.constructor === Object || (Array.isArray(value) && value.some((item) => item?.constructor === Object));
  if (!isBranch || !Object.keys(value).length) return [[path, value]];
  return Object.entries(value).flatMap(([name, item]) => leaves(item, path ? `${path}.${name}` : name));
}

const MOST_FACTS = 60;
const breakable = (path) => path.split(/(?<=\.)/).map((part) => [part, el("wbr")]);

export function facts(value) {
  const rows = leaves(value).filter(([, item]) => item !== null);
  const show = (item) => (typeof item === "string" ? item : JSON.stringify(item));
  const shown = rows.slice(0, MOST_FACTS).map(([path, item]) => [el("dt", breakable(path || "value")), el("dd", show(item).slice(0, 500))]);
  return el("dl.facts", shown, rows.length > MOST_FACTS && [el("dt", "…"), el("dd", `${rows.length - MOST_FACTS} more`)]);
}

export function data(event, label = "") {
  if (!("data" in event)) return el("div.muted", `${number(event.dataBytes)} bytes of data: tocsin tap prints it whole`);
  const gist = el("summary", label + JSON.stringify(event.data).slice(0, 200));
  return el("details.data", gist, el("pre", JSON.stringify(event.data, null, 2)));
}
