// Choosing the events to try a draft on, and following the trial.

import { button, callout, counted, el, fill, put, sentence } from "../../core/dom.js";
import { itemsOf } from "../model/shapes.js";
import { at, textOf } from "../model/values.js";
import { newest, request } from "../requests.js";
import { results } from "./results.js";

const PERIODS = [["The last 15 minutes", 900], ["The last hour", 3600], ["The last day", 86_400], ["The last week", 604_800]];
const RUN_ON = [["Stop the clock", 0], ["Run on 1 minute", 60], ["Run on 1 hour", 3600], ["Run on 1 day", 86_400]];
const HEAD_BYTES = 65_536;

function labelled(label, control) {
  control.id = `trial-${label.replaceAll(" ", "-")}`;
  return el("div.choice", el("label", { for: control.id }, label), control);
}

const options = (pairs) => pairs.map(([label, value]) => new Option(label, value));
const localTime = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);

function fileChoice({ draft, trial }, signal) {
  const [state, fresh] = [el("div.count", { role: "status" }), newest(signal)];
  const holds = el("select", { onchange: () => use() });
  const picker = el("input", { type: "file", onchange: () => (choice.ready = upload(picker.files[0])) });
  const choice = { parts: el("div.choices", labelled("File", picker), labelled("It holds", holds), state), ready: null, upload: "" };
  const use = (choice.use = () => trial.useEvents({ upload: choice.upload, subject: holds.value ? JSON.parse(holds.value) : null }));

  function offerSubjects() {
    const subjects = itemsOf(draft.value, "dependency").map((each) => ["eventSourceName", "eventName"].map((name) => textOf(at(each, [name]))));
    const named = new Map(subjects.map((subject) => [`The data of ${subject.join("/")}`, JSON.stringify(subject)]));
    const chosen = holds.value;
    put(holds, options([["CloudEvents, as tap prints them", ""], ...named]));
    holds.value = [...named.values()].includes(chosen) ? chosen : "";
  }
  async function upload(file) {
    if (!file) return;
    const life = fresh();
    choice.upload = "";
    fill(state, `Uploading ${file.name}…`);
    try {
      const head = await file.slice(0, HEAD_BYTES).text();
      holds.selectedIndex = /"subject"\s*:/.test(head) ? 0 : holds.selectedIndex || Math.min(1, holds.length - 1);
      choice.upload = (await request(`upload?${new URLSearchParams({ name: file.name })}`, file, life)).upload;
      fill(state);
      use();
    } catch (error) {
      if (!life.aborted) fill(state, el("span.bad", sentence(error.message)));
    }
  }
  draft.addEventListener("value", offerSubjects, { signal });
  offerSubjects();
  return choice;
}

/** Gives the `element`, and `run()`. */
export function trialPane(editor, signal) {
  const { draft, trial, about } = editor;
  const own = about.isRunning ? [...PERIODS, ["Between two times", "between"]] : about.eventsFile ? [[about.eventsFile, "own"]] : [];
  const source = el("select", { onchange: () => showChoices() }, options([...own, ["A file of mine", "file"]]));
  if (about.isRunning) source.value = PERIODS[1][1];
  const [since, until] = [3_600_000, 0].map((ago) => el("input", { type: "datetime-local", step: 1, value: localTime(Date.now() - ago) }));
  const [between, file, runOn] = [el("div.choices", labelled("From", since), labelled("To", until)), fileChoice(editor, signal), el("select", options(RUN_ON))];
  const go = button("Try", () => (trial.progress ? trial.cancel() : run()), { class: "primary", title: "Ctrl+Enter" });
  const [bar, words, remark, shown, fresh] = [el("progress", { "aria-label": "How far the trial has come" }), el("span.count"), el("div", { role: "status" }), el("div"), newest(signal)];
  const running = el("div.running", bar, words);

  function showChoices() {
    [between.hidden, file.parts.hidden] = [source.value !== "between", source.value !== "file"];
    if (source.value === "file") file.use();
    else trial.useEvents({});
  }
  async function run() {
    const stretch = source.value === "between" ? { since: new Date(since.value) * 1000, until: new Date(until.value) * 1000 } : { seconds: Number(source.value) || 0 };
    if (source.value === "file") await file.ready;
    if (source.value === "file" && !file.upload) fill(remark, callout("warn", "Choose a file of events first."));
    else if (source.value === "between" && !(stretch.since < stretch.until)) fill(remark, callout("warn", "Choose a start, and an end after it."));
    else await trial.run({ ...stretch, runOn: Number(runOn.value) });
  }
  function showProgress() {
    const { progress, problem, summary } = trial;
    fill(go, progress ? "Cancel" : summary ? "Try again" : "Try");
    running.hidden = !progress;
    if (progress?.events) bar.value = progress.progress;
    else bar.removeAttribute("value");
    fill(words, progress && (progress.events ? `${counted(progress.events, "event")}, ${counted(progress.firings, "firing")}` : "Starting…"));
    const isOld = !progress && summary && trial.isOutdated;
    fill(remark, problem && callout("bad", sentence(problem)), isOld && callout("warn", "The draft has changed since this trial."));
    shown.classList.toggle("outdated", Boolean(progress || isOld));
  }
  trial.addEventListener("progress", showProgress, { signal });
  draft.addEventListener("value", showProgress, { signal });
  trial.addEventListener("result", () => put(shown, results(editor, fresh())), { signal });
  put(shown, el("p.muted", "A trial runs the draft over past events on the real engine, and shows which firings it would gain, lose or change. It performs no action."));
  showChoices();
  showProgress();
  return { element: el("div.trial", el("div.choices", labelled("Events", source), labelled("After the last", runOn), go), between, file.parts, running, remark, shown), run };
}
