// A draft, as text and as a value. An edit changes one, and the server brings the other into step and finds the faults.
// It tells of a new "value", a new "text" and each "check". The browser keeps it, with its latest undos.

import { request } from "../requests.js";
import { isSame } from "./values.js";

const PAUSE_MS = 120;
const RETRY_MS = 2000;
// Typing in one field is one undo, unless there is a pause as long as this.
const MERGE_MS = 1500;
const UNDOS = { kept: 200, stored: 20 };

const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const storageKey = ({ namespace, name }) => `draft ${namespace}/${name}`;

export function storedDraft(which) {
  try {
    return JSON.parse(localStorage.getItem(storageKey(which)));
  } catch {
    return null;
  }
}

export class Draft extends EventTarget {
  /** The last one that could be read. */
  value = null;
  faults = [];
  /** By a shape's path, the line that it starts on. */
  lines = {};
  /** What state applying it would discard. */
  costs = [];
  isReadable = true;
  /** Why it cannot be checked just now. */
  trouble = "";
  /** Whether the browser had no room for it. */
  isUnkept = false;
  past = [];
  future = [];
  #isTextBehind = false;
  #revision = 0;
  #checking = null;
  #lastEdit = {};

  /** `opened` is the Sensor as it is written now. */
  constructor(which, opened, signal) {
    super();
    Object.assign(this, { which, signal });
    this.#adopt(storedDraft(which) ?? { base: opened, now: { text: opened.text }, past: [] });
    // Another tab has the same draft.
    addEventListener("storage", ({ key, newValue }) => key === storageKey(which) && newValue && this.#adopt(JSON.parse(newValue)), { signal });
  }

  get isEdited() {
    return this.#isTextBehind || this.text !== this.base.text;
  }

  get isChecking() {
    return this.#checking !== null;
  }

  get errors() {
    return this.faults.filter((fault) => !fault.warning);
  }

  /** Edits with the same `source`, such as a field, may be undone as one. */
  edit(value, source = null) {
    if (!this.isReadable || isSame(value, this.value)) return;
    this.#remember(source);
    this.#become({ text: this.text, value, isTextBehind: true }, source);
  }

  type(text, source = null) {
    this.#remember(source);
    this.#become({ text }, source);
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  /** From the Sensor as it is written now. That too can be undone. */
  startAgain(opened) {
    this.base = opened;
    if (this.#isTextBehind || opened.text !== this.text) this.type(opened.text);
    else this.#become(this.#now);
  }

  /** Once the text, the value and the faults agree. */
  async settled() {
    while (this.#checking) await this.#checking;
  }

  check() {
    this.#revision += 1;
    this.#checking ??= this.#checkUntilCurrent();
    this.dispatchEvent(new Event("check"));
  }

  forget() {
    localStorage.removeItem(storageKey(this.which));
  }

  get #now() {
    return { text: this.text, value: this.value, isTextBehind: this.#isTextBehind };
  }

  #adopt({ base, now, past }) {
    Object.assign(this, { base, past, future: [] });
    this.#show(now);
  }

  #remember(source) {
    const isMerged = source && source === this.#lastEdit.source && Date.now() < this.#lastEdit.time + MERGE_MS;
    if (!isMerged) this.past = [...this.past.slice(1 - UNDOS.kept), this.#now];
    [this.future, this.#lastEdit] = [[], { source, time: Date.now() }];
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.#now);
    this.#lastEdit = {};
    this.#become(from.pop());
  }

  #become(state, source) {
    this.#show(state, source);
    this.#store();
  }

  #show({ text, value = this.value, isTextBehind = false }, source = null) {
    this.#isTextBehind = isTextBehind;
    this.#set({ text, value }, source);
    this.check();
  }

  #set(parts, source) {
    const changed = Object.keys(parts).filter((part) => !isSame(parts[part], this[part]));
    Object.assign(this, parts);
    for (const part of changed) this.dispatchEvent(new CustomEvent(part, { detail: source }));
  }

  #store() {
    try {
      if (!this.isEdited) return this.forget();
      localStorage.setItem(storageKey(this.which), JSON.stringify({ base: this.base, now: this.#now, past: this.past.slice(-UNDOS.stored) }));
      this.isUnkept = false;
    } catch {
      this.isUnkept = true;
    }
  }

  async #checkUntilCurrent() {
    for (let checked = null; checked !== this.#revision && !this.signal.aborted;) {
      await wait(PAUSE_MS);
      const [revision, value] = [this.#revision, this.#isTextBehind ? this.value : undefined];
      try {
        const answer = await request("check", { ...this.which, text: this.text, value }, this.signal);
        if (revision !== this.#revision) continue;
        checked = revision;
        Object.assign(this, { faults: answer.faults, lines: answer.lines, costs: answer.costs, isReadable: answer.value !== null, trouble: "" });
        this.#isTextBehind = false;
        this.#set({ text: answer.text, value: value ?? answer.value ?? this.value });
        if (value) this.#store();
      } catch (error) {
        this.trouble = error.message;
        this.dispatchEvent(new Event("check"));
        await wait(RETRY_MS);
      }
    }
    this.#checking = null;
    this.dispatchEvent(new Event("check"));
  }
}
