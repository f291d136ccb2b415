// Making elements. Text only ever becomes a text node, so nothing in an event can be markup.

export const $ = (id) => document.getElementById(id);

const SVG_TAGS = new Set(["svg", "path", "g", "rect"]);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** el("a.name", {href}, "text", child). Attributes are optional; false and undefined ones are left out, as are empty children. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  for (const child of present(rest)) element.append(child);
  return element;
}

/** Replaces the content only if it differs, so that focus, selections and open details last. */
export function fill(container, ...children) {
  const fresh = el("div", children);
  if (container.shown === fresh.innerHTML) return;
  container.shown = fresh.innerHTML;
  const stops = () => [...container.querySelectorAll("[data-to], [data-focus]")];
  const identity = (stop) => stop?.dataset.to ?? stop?.dataset.focus;
  const focused = identity(stops().find((stop) => stop === document.activeElement));
  container.replaceChildren(...fresh.childNodes);
  if (focused) stops().find((stop) => identity(stop) === focused)?.focus({ preventScroll: true });
}

/** Replaces the content whatever it was. */
export function put(container, ...children) {
  container.shown = undefined;
  container.replaceChildren(...present(children));
}

/** Live lists hold still under the pointer and the keyboard, or nothing in them could be picked. */
export const isInUse = (list) => list.matches(matchMedia("(hover: hover)").matches ? ":hover, :has(:focus-visible)" : ":has(:focus-visible)");

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
export const short = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3, notation: "compact" });
export const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/** Never in the middle of an emoji. */
export const cut = (text, most) => (text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, "")}…` : text);

export const empty = (text) => el("p.empty", text);
export const pill = (tone, text) => el(`span.pill.${tone}`, text);
export const callout = (tone, ...content) => el(`p.callout.${tone}`, content);
export const button = (text, onclick, attributes = {}) => el("button", { type: "button", "data-focus": text, onclick, ...attributes }, text);

export const filterBox = (label, oninput, value = "") =>
  el("input.filter", { type: "search", "aria-label": label, placeholder: label, autocomplete: "off", spellcheck: "false", value, oninput });

/** Whether the text has every word of what was typed in a filter box. */
export const matches = (text, typed) => typed.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));

export function time(text, digits = 3) {
  const [moment, now] = [new Date(text), new Date()];
  const clock = { hourCycle: "h23", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  const date = { month: "short", day: "numeric", year: moment.getFullYear() === now.getFullYear() ? undefined : "numeric" };
  const more = moment.toDateString() === now.toDateString() ? { fractionalSecondDigits: digits || undefined } : date;
  return el("time", { datetime: text, title: text }, moment.toLocaleString("en", { ...clock, ...more }));
}

/** Rows of [label, value, tone, explanation]. */
export const figures = (rows) =>
  rows.map(([label, value, tone, title]) => el(`div.${(value && tone) || ""}`, { title }, el("dt", label), el("dd", value === null ? "–" : number(value))));
