// What became of one event or firing.

import { ask } from "./api.js";
import { callout, el, empty, fill, sentence } from "./dom.js";
import { noteRow, toneOf } from "./notes.js";

const NOT_FOUND = "This ID is not in the history, among the firings or among the bus's latest events. "
  + "It is older, or its source refused it or filtered it out.";

/** Where the chain goes from a step. For a Sensor that is not in the answer, the command that asks it. */
function links({ namespace, madeBy, published = [] }) {
  const elsewhere = (text, sensor, id) => el("p.muted", `${text}, run `, el("code", `tocsin why -n ${namespace} sensor/${sensor} ${id}`));
  const onward = ({ source, subject, id, followed }) => (followed
    ? el("p.muted", `Published ${source}/${subject}.`)
    : elsewhere(`Published ${source}/${subject}. To ask a Sensor that reads it in another pod`, "NAME", id));
  const back = madeBy && !madeBy.followed && elsewhere(`Sensor ${madeBy.source} made this event. For its steps`, madeBy.source, madeBy.id);
  return [back, published.map(onward)];
}

function path(name, steps) {
  const shown = new Set();
  const row = (step) => {
    const content = step.event && JSON.stringify(step.event.data);
    const isNew = !shown.has(content);
    shown.add(content);
    return noteRow(step, { node: true, key: true, data: isNew, of: { resource: step.resource, namespace: step.namespace } });
  };
  // A dead letter that succeeds is still a trigger that failed.
  const tone = (step) => (step.node.startsWith("dead-letter/") && step.outcome === "succeeded" ? "warn" : toneOf(step));
  const endings = steps.filter((step) => step.summary).map((step) => callout(tone(step), sentence(step.summary)));
  return [el("h3", name), endings, steps.map(links), el("ol.notes.whole", steps.map(row))];
}

export function whyView(id, signal) {
  const answer = el("div", { "aria-live": "polite" });
  async function look() {
    fill(answer, empty("Looking…"));
    try {
      const steps = await ask("why", { id }, { signal, seconds: 120 });
      const paths = [...Map.groupBy(steps, (step) => step.resource)].map((group) => path(...group));
      fill(answer, steps.notices.map((notice) => el("p.muted", `${sentence(notice)}.`)), steps.length ? paths : empty(NOT_FOUND));
    } catch (error) {
      fill(answer, callout("bad", sentence(error.message)));
    }
  }
  look();
  return [el("h2", el("small", "What became of"), id), el("div.toolbar", el("button", { type: "button", onclick: look }, "Look again")), answer];
}
