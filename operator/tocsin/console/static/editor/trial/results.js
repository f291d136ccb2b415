// What a trial found: the firings that differ, each firing's content, and a chart for each key.

import { button, callout, counted, cut, el, empty, fill, filterBox, number, pill, put, sentence, time } from "../../core/dom.js";
import { sum } from "../../core/json.js";
import { Readings, seconds } from "../../model/readings.js";
import { chart } from "../../parts/chart.js";
import { jsonTree } from "../../parts/json_tree.js";
import { pager } from "../../parts/table.js";
import { exportTest } from "../export.js";
import { newest } from "../requests.js";

const ROWS = 25;
const KEYS_OFFERED = 100;
const NEAR = { before: 60, after: 20 };
const TONES = { gained: "good", lost: "bad", changed: "warn", same: "plain" };

/** Fills `element` with what `make` gives of the answer, or with why there is none. */
async function answered(element, asking, signal, make) {
  try {
    put(element, make(await asking));
  } catch (error) {
    if (!signal.aborted) put(element, callout("bad", sentence(error.message)));
  }
}

function content({ events, payload, error }, title) {
  return [
    title && el("h4", title), error && callout("bad", `It would fail: ${error}`),
    payload !== null && [el("div.count", "It would send"), jsonTree(payload)], el("div.count", "Its events"), jsonTree(events),
  ];
}

function firingRow({ trial }, firing, { chosen, onChoice, showKey }, signal) {
  const { row, change, trigger, key, alert } = firing;
  const body = el("div.opened");
  const open = () => answered(body, trial.ask("firing", { row }, signal), signal, ({ before, after }) => [
    before && after && JSON.stringify(before.payload) === JSON.stringify(after.payload) && el("p.count", "What differs is in the trigger's own settings."),
    before && content(before, after && "Before"), after && content(after, before && "After"),
  ]);
  const tick = el("input", { type: "checkbox", "aria-label": `Choose the firing of ${trigger} at ${firing.time}`, checked: chosen.has(row) && "" });
  tick.addEventListener("change", () => onChoice(row, tick.checked));
  const summary = el("summary", pill(TONES[change], change), time(firing.time), el("span.name", trigger, alert && el("span.muted", ` ${alert}`)));
  const keyButton = button(cut(key, 200) || "Chart", () => showKey(key, seconds(firing.time)), { class: "chip name", title: "Show it on the chart" });
  return el("li.firing", tick, el("details", { ontoggle: ({ target }) => target.open && open() }, summary, body), keyButton);
}

function firingList(editor, showKey, signal) {
  const { changes, hasBefore } = editor.trial.summary;
  const count = (kinds) => sum(kinds.map((kind) => changes[kind] ?? 0));
  const differing = ["gained", "lost", "changed"];
  const [tally, list, pages, chosen, fresh] = [el("div.tally"), el("ul.firings"), el("div.end"), new Set(), newest(signal)];
  let [kinds, start] = [count(differing) ? differing : ["same"], 0];
  const test = button("Make a test", () => exportTest(editor, { rows: [...chosen] }), { disabled: "", title: "Tick some firings first" });
  const onChoice = (row, isChosen) => {
    chosen[isChosen ? "add" : "delete"](row);
    test.disabled = !chosen.size;
    fill(test, chosen.size ? `Make a test of ${counted(chosen.size, "firing")}` : "Make a test");
  };

  function show(by = 0) {
    start += by * ROWS;
    const life = fresh();
    const only = (kind) => () => {
      [kinds, start] = [kinds.join() === kind && kind !== "same" ? differing : [kind], 0];
      show();
    };
    fill(tally, hasBefore && Object.entries(TONES).map(([kind, tone]) => button([el("strong", number(count([kind]))), kind === "same" ? "the same" : kind], only(kind), {
      class: count([kind]) ? tone : "plain", "data-focus": kind, "aria-pressed": String(kinds.includes(kind)), "data-change": kind,
    })));
    answered(list, editor.trial.ask("firings", { changes: kinds, start, limit: ROWS }, life), life, ({ firings }) => {
      fill(pages, pager({ start, shown: firings.length, total: count(kinds) }, show));
      return firings.length ? firings.map((each) => firingRow(editor, each, { chosen, onChoice, showKey }, signal)) : el("li", empty("There is no such firing."));
    });
  }
  show();
  return { tally, parts: [el("h3", hasBefore ? "Firings" : counted(count(differing), "firing")), el("div.toolbar", test, pages), list] };
}

const markOf = ({ time: when, change, alert, trigger }) => ({
  time: seconds(when), tone: change === "same" ? "rule" : TONES[change], label: `${change === "same" ? "" : `${change}: `}${alert || trigger}`, ends: alert === "cleared",
});

function keyChart(editor, signal) {
  const { trial } = editor;
  const plot = chart("A value of the key, with its firings marked", [["Value", "accent"]], signal, { height: 170 });
  const [caption, freshKeys, freshKey] = [el("div.count"), newest(signal), newest(signal)];
  const keys = el("select", { "aria-label": "Key", onchange: () => showKey(keys.value) });
  const fields = el("select", { "aria-label": "Value to chart", onchange: () => draw() });
  const filter = filterBox("Find a key", () => offer());
  const whole = button("Show it all", () => showKey(keys.value), { class: "chip", hidden: "" });
  let [readings, marks, around] = [new Readings(), [], undefined];

  function draw() {
    const columns = readings.columns(fields.value);
    const [times] = columns;
    whole.hidden = around === undefined || times.length <= NEAR.before + NEAR.after;
    if (whole.hidden) return plot.show(columns, marks);
    const next = times.findLastIndex((each) => each <= around) + 1;
    const near = columns.map((column) => column.slice(Math.max(0, next - NEAR.before), next + NEAR.after));
    plot.show(near, marks.filter((mark) => mark.time >= Math.min(around, near[0][0]) && mark.time <= Math.max(around, near[0].at(-1))));
  }

  /** With a `moment`, only the values near that. */
  function showKey(key, moment) {
    const life = freshKey();
    if (![...keys.options].some((each) => each.value === key)) keys.add(new Option(cut(key, 80), key));
    keys.value = key;
    return answered(caption, trial.ask("key", { key }, life), life, ({ points, firings, isWhole }) => {
      const chosen = fields.value;
      [readings, marks, around] = [new Readings(), firings.map(markOf), moment];
      for (const point of points) readings.add(...point);
      put(fields, [...readings.fields.keys()].map((field) => new Option(field, field, false, field === chosen)));
      fields.hidden = !fields.length;
      draw();
      return `${fields.length ? "" : "Its events hold no number. "}${counted(firings.length, "firing")} marked.${isWhole ? "" : " Only the newest are shown."}`;
    });
  }
  async function offer() {
    const found = await trial.ask("keys", { filter: filter.value, limit: KEYS_OFFERED }, freshKeys()).catch(() => null);
    if (!found) return;
    const label = ({ key, fired, differing }) => `${cut(key, 80) || "No key"} (${differing ? `${number(differing)} differ` : counted(fired, "firing")})`;
    put(keys, found.keys.map((each) => new Option(label(each), each.key)));
    if (found.keys.length) showKey(keys.value);
    else put(caption, "No key matches that.");
  }
  offer();
  const test = button("Make a test of this key", () => exportTest(editor, { key: keys.value }), { class: "chip end" });
  const element = el("section", el("h3", "By key"), el("div.toolbar", trial.summary.keys > KEYS_OFFERED && filter, keys, fields), plot.element, el("div.toolbar", caption, whole, test));
  return { element, showKey: (key, moment) => showKey(key, moment).then(() => element.scrollIntoView({ block: "nearest" })) };
}

export function results(editor, signal) {
  const { events, span, seconds: took, keys, remarks, hasBefore, isUnchanged } = editor.trial.summary;
  const notes = remarks.map((remark) => el("p.count", `${sentence(remark)}.`));
  if (!events) return [callout("warn", "The draft reads no event there. Choose a longer time, or a file."), notes];
  const byKey = keyChart(editor, signal);
  const { tally, parts } = firingList(editor, byKey.showKey, signal);
  const other = editor.about.isRunning ? "what is running" : "its manifest";
  const against = isUnchanged ? `The draft is the same as ${other}.` : hasBefore && `Against ${other}, with both starting from nothing:`;
  return [
    el("p.outcome", el("strong", counted(events, "event")), keys > 0 && ` of ${counted(keys, "key")}`, ", from ", time(span[0], 0), " to ", time(span[1], 0), `, in ${took.toFixed(1)} s. `, against),
    tally, notes, byKey.element, parts,
  ];
}
