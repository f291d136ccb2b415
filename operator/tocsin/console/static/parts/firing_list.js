// A list of firings with filters and pages and, if it has actions, a selection to apply them to.

import { poll } from "../core/api.js";
import { button, callout, counted, cut, el, empty, fill, filterBox, isInUse, number, sentence, time } from "../core/dom.js";
import { link } from "../core/route.js";
import { settle } from "../model/firings.js";
import { idLink } from "./notes.js";
import { pager, table } from "./table.js";

const LOOK_ONLY = "You may look, but not retry or drop.";

export const whenAndId = (firing, when = firing.time) => [el("div", time(when)), idLink(firing.id)];

export const triggerAndKey = ({ trigger, key }) => [el("div", link("a", { node: `trigger/${trigger}` }, trigger)), key && link("a.muted", { key }, cut(key, 120))];

export const chooser = (label, choices) => el("select", { "aria-label": label }, new Option(label, ""), choices.map((choice) => new Option(choice, choice)));

/** What to say of an action that was meant for `asked` firings. */
function report(action, asked, { count, isComplete }) {
  const done = action.done(counted(count, "firing"));
  if (!isComplete) return callout("warn", `${done} Too many are pending to retry the rest yet.`);
  if (!(count < asked)) return callout("plain", done);
  return callout("warn", count ? `${done} ` : "", `Left alone: ${counted(asked - count, "firing")}. ${action.missed}`);
}

/** The buttons and the ticks. Each action has its `text`, its `route`, and words for what was `done` and what it `missed`. */
class Selection {
  picked = new Set();
  status = el("div", { role: "status" });
  isWorking = false;

  constructor(resource, actions, changed) {
    [this.resource, this.actions, this.changed] = [resource, actions, changed];
  }

  async #run(action, which, count) {
    const what = count === undefined ? "every firing that matches" : counted(count, "firing");
    if (action.warning && !confirm(`${action.text} ${what}? ${action.warning}`)) return;
    this.isWorking = true;
    fill(this.status, callout("plain", "Working…"));
    this.changed();
    const failed = (error) => callout("bad", sentence(error.message));
    fill(this.status, await settle(this.resource, action.route, which()).then((result) => report(action, count, result), failed));
    this.isWorking = false;
    this.picked.clear();
    this.changed(true);
  }

  /** `which()` is asked at the click, since a button may outlast the drawing that made it. */
  buttons(words, which, count) {
    const attributes = { disabled: (!this.resource.mayAct || this.isWorking) && "", title: !this.resource.mayAct && LOOK_ONLY };
    return this.actions.map((action) => button(`${action.text}${words}`, () => this.#run(action, which, count), attributes));
  }

  /** For what is ticked, or else for all `total` that pass the filter. */
  forMany(filter, total) {
    const { size } = this.picked;
    const all = () => this.buttons(total === undefined ? " all that match" : ` all ${number(total)}`, filter, total);
    return [size ? this.buttons(` ${number(size)} selected`, () => ({ ids: [...this.picked] }), size) : all(), !this.resource.mayAct && el("span.muted", LOOK_ONLY)];
  }

  checkbox(label, ids) {
    const onchange = ({ target }) => {
      for (const id of ids) this.picked[target.checked ? "add" : "delete"](id);
      this.changed();
    };
    return el("input", { type: "checkbox", "aria-label": label, "data-focus": `${label} ${ids[0]}`, value: ids.join(), onchange });
  }

  tick(list) {
    for (const box of list.querySelectorAll("input")) box.checked = box.value.split(",").every((id) => this.picked.has(id));
  }
}

/** `columns` and `row(firing)` make the table. `filters` are inputs by the name of their parameter, besides the trigger and the key.
 *  It is loaded again, with `alsoLoad()`, whenever `mark()` differs. `total(filter)` is how many match, if that is known.
 *  A list that `isFleeting` holds still under the pointer. */
export function firingList(pages, signal, { columns, row, absence, mark, filters = {}, actions = [], total = () => {}, alsoLoad, isFleeting }) {
  const { resource } = pages;
  const inputs = { trigger: chooser("Any trigger", resource.ofKind("trigger").map((node) => node.label)), key: filterBox("Only this key"), ...filters };
  const filter = () => Object.fromEntries(Object.entries(inputs).filter(([, input]) => input.value).map(([name, input]) => [name, input.value]));
  const [bulk, paused, turning, list] = [el("div.pager.bulk"), el("span.count"), el("div.end"), el("div", empty("Loading…"))];
  const selection = new Selection(resource, actions, (isStale) => (isStale ? reload() : draw()));
  let loadedFor = null;

  function draw() {
    const { firings, start, hasMore } = pages;
    const pick = (label, some) => selection.checkbox(label, some.map(({ id }) => id));
    const withActions = (firing) => [pick("Select", [firing]), ...row(firing), selection.buttons("", () => ({ ids: [firing.id] }), 1)];
    const [headings, cells] = actions.length ? [[[pick("Select this page", firings), "pick"], ...columns, ["Actions", "actions"]], withActions] : [columns, row];
    const notices = pages.notices.map((notice) => callout("warn", notice));
    fill(list, notices, firings.length ? table(headings, firings.map(cells)) : empty(Object.keys(filter()).length ? "No firing matches that." : absence));
    selection.tick(list);
    fill(bulk, actions.length > 0 && firings.length > 0 && selection.forMany(filter, total(filter())));
    fill(turning, pager({ start, shown: firings.length, hasMore, total: total(filter()) }, (by) => reload(pages.turn(by))));
  }

  function reload() {
    loadedFor = null;
    again();
  }

  function narrow() {
    selection.picked.clear();
    pages.turn(0);
    reload();
  }

  const again = poll(1, signal, async () => {
    const now = `${mark()}`;
    const isHeld = loadedFor !== null && (list.querySelector(".data[open]") || (isFleeting && pages.firings.length > 0 && isInUse(list)));
    fill(paused, isHeld && loadedFor !== now && "Paused while you look.");
    if (selection.isWorking || loadedFor === now || isHeld) return;
    loadedFor = now;
    await Promise.all([pages.load(filter(), signal), alsoLoad?.()]);
    draw();
  }, (error) => {
    [loadedFor, pages.firings] = [null, []];
    fill(bulk);
    fill(turning);
    fill(list, empty(sentence(error.message)));
  }, { rest: 4 });
  const toolbar = el("div.toolbar", { oninput: narrow }, Object.values(inputs), bulk, paused, turning);
  return { parts: [toolbar, selection.status, list], inputs, narrow };
}
