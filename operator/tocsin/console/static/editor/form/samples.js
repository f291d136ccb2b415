// Recent events as they reach one shape of the draft, and the names in them.

import { isBranch } from "../../core/json.js";
import { consultsOf, idsOf, inputsOf, kindOf, nameOf, ownerOf, pathOf, upstreamOf } from "../model/shapes.js";
import { at, isSame, listOf, withValue } from "../model/values.js";
import { newest, request } from "../requests.js";

const MOST_NAMES = 2000;
const ITEMS_NAMED = 3;

/** The part of the draft that leads up to a shape, and the names in it whose events the shape is given. */
function leadingUpTo(value, id, isBeforeSplit) {
  const [kind, owner] = [kindOf(id), at(value, pathOf(ownerOf(id)))];
  if (kind === "dependency") {
    const { eventSourceName, eventName, transform, split } = owner ?? {};
    return { spec: { dependencies: [{ name: "event", eventSourceName, eventName, transform, split: isBeforeSplit ? undefined : split }] }, names: ["event"] };
  }
  const reader = ownerOf(id).replace("dead-letter", "trigger");
  // A step is given what its rule would give without it and those after it, and a join's test what the join would without that.
  const isOwnOutput = kind === "step" || at(owner, ["join"]);
  const shortened = withValue(owner, ["steps"], listOf(at(owner, ["steps"])).slice(0, kind === "step" ? pathOf(id).at(-1) : 0));
  const cut = isOwnOutput ? withValue(value, pathOf(reader), kind === "step" ? shortened : withValue(shortened, ["join", "where"], undefined)) : value;
  const names = isOwnOutput ? [nameOf(value, id)] : inputsOf(value, reader);
  const needed = upstreamOf(cut, [...names, ...consultsOf(at(value, pathOf(id))).map(([name]) => name)]);
  const items = (each) => idsOf(cut, each).filter((one) => needed.has(one)).map((one) => at(cut, pathOf(one)));
  return { spec: { dependencies: items("dependency"), rules: items("rule"), lateness: at(value, ["spec", "lateness"]) }, names };
}

/** It tells of each "change". */
export class Samples extends EventTarget {
  all = [];
  index = 0;
  remark = "Looking at recent events…";
  #asked = null;

  constructor({ draft, trial }, id, signal, { isBeforeSplit = false } = {}) {
    super();
    const fresh = newest(signal);
    this.load = async (isForced) => {
      const asked = { ...draft.which, ...trial.events, ...leadingUpTo(draft.value, id, isBeforeSplit) };
      if (!isForced && isSame(asked, this.#asked)) return;
      this.#asked = asked;
      const life = fresh();
      try {
        this.all = asked.names.length ? (await request("probe", asked, life)).samples : [];
        this.remark = asked.names.length ? "No recent event gets this far." : "Nothing leads here yet.";
      } catch (error) {
        if (life.aborted) return;
        [this.all, this.remark] = [[], `No event to show: ${error.message}.`];
      }
      this.choose(0);
    };
    draft.addEventListener("check", () => draft.isChecking || this.load(), { signal });
    trial.addEventListener("events", () => this.load(), { signal });
    this.load();
  }

  choose(index) {
    this.index = index;
    this.dispatchEvent(new Event("change"));
  }

  /** The chosen one first. With `input`, only those of that dependency or rule. */
  of(input) {
    return [...this.all.slice(this.index), ...this.all.slice(0, this.index)].filter((sample) => !input || sample.context.input === input);
  }
}

const SPELLINGS = {
  cel: (path, name) => (typeof name === "number" ? `${path}[${name}]` : /^[A-Za-z_]\w*$/.test(name) ? `${path}.${name}` : `${path}[${JSON.stringify(name)}]`),
  path: (path, name) => `${path && `${path}.`}${String(name).replace(/[.*?|#@\\]/g, "\\$&")}`,
  template: (path, name) => /^[A-Za-z_]\w*$/.test(name) && `${path}.${name}`,
};

/** By each name that could be written in this language, its value in the first sample that has it. Headers come last. */
export function namesIn(samples, language, isOfContext) {
  const [found, spell] = [new Map(), SPELLINGS[language] ?? SPELLINGS.cel];
  const visit = (value, path) => {
    if (found.size >= MOST_NAMES) return;
    if (path && !found.has(path)) found.set(path, value);
    const parts = Array.isArray(value) ? [...value.slice(0, ITEMS_NAMED).entries()] : isBranch(value) ? Object.entries(value) : [];
    for (const [name, item] of parts) if (spell(path, name)) visit(item, spell(path, name));
  };
  const start = { path: "", template: ".Input" }[language];
  for (const root of start === undefined ? ["data", "key", "context", "latest"] : [null]) {
    for (const sample of samples) visit(root ? sample[root] : isOfContext ? { ...sample.context, key: sample.key } : sample.data, root ?? start);
  }
  const rank = ([name, value]) => 2 * /^(latest|context)\b|(^|\.)header\b/.test(name) + isBranch(value);
  return [...found].sort((a, b) => rank(a) - rank(b));
}
