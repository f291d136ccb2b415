// What became of one event or firing.

import { ask } from "../core/api.js";
import { button, callout, el, empty, fill, sentence, time } from "../core/dom.js";
import { link, route } from "../core/route.js";
import { noteRow, toneOf } from "../parts/notes.js";

const NOT_FOUND = "This ID is not in the history, among the firings or among the bus's latest events. "
  + "It is older, or was refused or filtered out by a source that runs in another process.";

/** Where the chain goes from a step. For a Sensor that is not in the answer, the command that asks it. */
function links({ namespace, madeBy, published = [] }) {
  const elsewhere = (text, sensor, id) => el("p.muted", `${text}, run `, el("code", `tocsin why -n ${namespace} sensor/${sensor} ${id}`));
  const onward = ({ source, subject, id, followed }) => (followed
    ? el("p.muted", `Published ${source}/${subject}.`)
    : elsewhere(`Published ${source}/${subject}. To ask a Sensor that reads it in another pod`, "NAME", id));
  const back = madeBy && !madeBy.followed && elsewhere(`Sensor ${madeBy.source} made this event. For its steps`, madeBy.source, madeBy.id);
  return [back, published.map(onward)];
}

function toneOfEnding(step) {
  // A dead letter that succeeds is still a trigger that failed, and a path that is lost from sight is no success.
  if (step.node.startsWith("dead-letter/") && step.outcome === "succeeded") return "warn";
  return step.inferred && step.outcome === "passed" ? "plain" : toneOf(step);
}

function path(steps) {
  const [{ resource, namespace }] = steps;
  const shown = new Set();
  const row = (step) => {
    const content = step.event && JSON.stringify(step.event.data);
    const isNew = !shown.has(content);
    shown.add(content);
    return noteRow(step, { node: true, key: true, data: isNew, of: { resource, namespace } });
  };
  const endings = steps.filter((step) => step.summary).map((step) => callout(toneOfEnding(step), sentence(step.summary)));
  return [el("h3", link("a", { resource, namespace }, resource)), endings, steps.map(links), el("ol.notes.whole", steps.map(row))];
}

export function whyView(id, signal) {
  const [answer, asOf] = [el("div", { "aria-live": "polite" }), el("span.count")];
  async function look() {
    fill(answer, empty("Looking…"));
    try {
      const steps = await ask("why", { id, near: route().resource }, { signal, seconds: 120 });
      const paths = [...Map.groupBy(steps, (step) => `${step.namespace} ${step.resource}`).values()].map(path);
      fill(asOf, "As of ", time(new Date().toISOString(), 0));
      fill(answer, steps.notices.map((notice) => el("p.muted", `${sentence(notice)}.`)), steps.length ? paths : empty(NOT_FOUND));
    } catch (error) {
      fill(answer, callout("bad", sentence(error.message)));
    }
  }
  look();
  return [el("h2", el("small", "What became of"), el("span.verbatim", id)), el("div.toolbar", button("Look again", look), asOf), answer];
}
