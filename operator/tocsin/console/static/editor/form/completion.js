// A list of names under a field, for the word that is being typed.

import { el, put } from "../../core/dom.js";

const SHOWN = 8;
let lists = 0;

/** `offers()` gives [name, hint] pairs. `word` matches the part of the text before the caret that a name replaces. Gives the list. */
export function completing(input, offers, word) {
  const list = el("ul.offers", { role: "listbox", id: `offers-${(lists += 1)}`, hidden: "" });
  let [shown, active] = [[], -1];
  const typed = () => input.value.slice(0, input.selectionStart).match(word)[0];

  function draw() {
    const row = ([name, hint], index) => el("li", {
      role: "option", id: `${list.id}-${index}`, "aria-selected": String(index === active),
      // Before the field would lose the focus.
      onpointerdown: (event) => {
        event.preventDefault();
        take(name);
      },
    }, el("code", name), el("span.name.muted", hint));
    put(list, shown.map(row));
    list.hidden = !shown.length;
    input.ariaExpanded = String(shown.length > 0);
    input.setAttribute("aria-activedescendant", active < 0 ? "" : `${list.id}-${active}`);
  }
  function open(isAsked) {
    const start = typed().toLowerCase();
    const fits = (name) => (name.toLowerCase().startsWith(start) ? 2 : Number(/^[a-z_]/.test(start) && name.toLowerCase().includes(start)));
    const all = start || isAsked ? offers() : [];
    const isWhole = !isAsked && all.some(([name]) => name === typed());
    shown = isWhole ? [] : all.filter(([name]) => fits(name)).sort((a, b) => fits(b[0]) - fits(a[0])).slice(0, SHOWN);
    active = start && shown.length ? 0 : -1;
    draw();
  }
  function close() {
    shown = [];
    draw();
  }
  function take(name) {
    input.setRangeText(name, input.selectionStart - typed().length, input.selectionStart, "end");
    input.dispatchEvent(new Event("input"));
    close();
  }

  input.addEventListener("input", () => open(!input.value));
  input.addEventListener("click", () => (input.value ? close() : open(true)));
  input.addEventListener("blur", close);
  input.addEventListener("keydown", (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!shown.length) {
      if (!(event.ctrlKey && event.key === " ") && !(by === 1 && !input.value.includes("\n"))) return;
      open(true);
    } else if (by) {
      active = (Math.max(active, -Math.max(by, 0)) + by + shown.length) % shown.length;
      draw();
    } else if (event.key === "Escape") close();
    else if (["Enter", "Tab"].includes(event.key) && active >= 0) take(shown[active][0]);
    else return;
    event.preventDefault();
    event.stopImmediatePropagation();
  });
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" }).setAttribute("aria-controls", list.id);
  return list;
}
