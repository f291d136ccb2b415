// A chart of any one number in a key's Readings, with firings marked on it and listed under it.

import { counted, el, fill, pill, time } from "../core/dom.js";
import { seconds } from "../model/readings.js";
import { chart } from "./chart.js";
import { idLink } from "./notes.js";

const FIRINGS_LISTED = 8;
const TONES = new Map([["raised", "bad"], ["escalated", "bad"], ["reminder", "warn"], ["cleared", "good"]]);

const markOf = ({ time: when, alert, trigger }) => ({ time: seconds(when), tone: TONES.get(alert) ?? "rule", label: alert || trigger, ends: alert === "cleared" });

function firingRow(firing) {
  const { tone, label } = markOf(firing);
  return el("li", el("div.head", time(firing.time), pill(tone, firing.alert ? label : "fired"), el("span.name", firing.trigger), firing.id && idLink(firing.id)));
}

/** `draw(firings)` takes {id, time, trigger, alert}, newest first, where `alert` is the change that made the firing, if any. */
export function valueChart(readings, signal) {
  const plot = chart("The watched value, with firings marked", [["Value", "accent"]], signal, { height: 170 });
  const picker = el("select", { "aria-label": "Watched value", onchange: () => draw() });
  const [caption, list] = [el("div.count"), el("ul.notes.marked")];
  let firings = [];

  function draw(given = firings) {
    firings = given;
    [...readings.fields.keys()].slice(picker.length).forEach((field) => picker.add(new Option(field, field)));
    picker.hidden = !picker.length;
    plot.element.hidden = !picker.length && !firings.length;
    const columns = readings.columns(picker.value);
    plot.show(columns, firings.map(markOf));
    const values = picker.length ? counted(columns[0].length, "value") : "No number has been seen in this key's events yet";
    fill(caption, `${values}. ${counted(firings.length, "firing")}${firings.length > FIRINGS_LISTED ? ", of which the newest are:" : "."}`);
    fill(list, firings.slice(0, FIRINGS_LISTED).map(firingRow));
  }
  return { picker, parts: [plot.element, caption, list], draw };
}
