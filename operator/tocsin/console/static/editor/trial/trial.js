// A draft's trial: which events it is on, how far it has come, and its last result.
// It tells of other "events", of "progress", and of a "result".

import { idsOf, nameOf, stepsOf } from "../model/shapes.js";
import { isSame } from "../model/values.js";
import { answerTo, request } from "../requests.js";

/** A trial's counts fit any draft that has these same shapes. */
const outline = (value) => idsOf(value, "dependency", "rule", "trigger").map((id) => [nameOf(value, id), stepsOf(value, id).map((step) => Object.keys(step ?? {}))]);

export class Trial extends EventTarget {
  /** {upload, subject} for a file. Otherwise they are the bus's, or those of the command's own file. */
  events = {};
  /** While it runs: {progress, events, firings}. */
  progress = null;
  summary = null;
  problem = "";
  #running = null;

  constructor(draft, signal) {
    super();
    Object.assign(this, { draft, signal });
  }

  get isOutdated() {
    return !isSame(this.tried?.spec, this.draft.value?.spec);
  }

  summaryFor(value) {
    return this.summary && isSame(outline(value), outline(this.tried)) ? this.summary : null;
  }

  useEvents(events) {
    this.events = events;
    this.dispatchEvent(new Event("events"));
  }

  /** The process that runs it is started meanwhile. */
  prepare() {
    request("prepare", {}, this.signal).catch(() => {});
  }

  /** `stretch` is {seconds} or {since, until}, with any `runOn`. */
  async run(stretch) {
    if (this.#running) return;
    this.#running = new AbortController();
    const life = AbortSignal.any([this.signal, this.#running.signal]);
    this.#tell({ progress: { progress: 0, events: 0, firings: 0 }, problem: "" });
    try {
      await Promise.race([this.draft.settled(), new Promise((resolve) => life.addEventListener("abort", resolve))]);
      const [{ which, text, value }, summary] = [this.draft, {}];
      for await (const line of answerTo("try", { ...which, ...this.events, ...stretch, text, replaces: this.summary?.trial }, life)) {
        if ("progress" in line) this.#tell({ progress: line });
        else Object.assign(summary, line);
      }
      if (!summary.trial) throw new Error("the trial was cut short");
      Object.assign(this, { summary, tried: value });
      this.dispatchEvent(new Event("result"));
    } catch (error) {
      this.problem = life.aborted ? "the trial was cancelled" : error.message;
    }
    this.#running = null;
    this.#tell({ progress: null });
    this.prepare();
  }

  cancel() {
    this.#running?.abort();
  }

  /** Asks about the last result. */
  ask(task, query, signal) {
    return request(task, { trial: this.summary.trial, ...query }, signal);
  }

  #tell(news) {
    Object.assign(this, news);
    this.dispatchEvent(new Event("progress"));
  }
}
