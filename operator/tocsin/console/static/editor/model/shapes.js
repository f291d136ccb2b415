// The shapes of a draft, and the names by which they read each other.
// A shape's ID has its place, such as rule/0/2 for the first rule's third step, and so outlasts a change of name.

import { at, isMap, listOf, textOf } from "./values.js";

export const NAME = /(?:[\p{L}\p{N}_.]|-(?!>))+/gu;
export const LISTS = { dependency: "dependencies", rule: "rules", trigger: "triggers", "dead-letter": "triggers" };

export const itemsOf = (value, kind) => listOf(at(value, ["spec", LISTS[kind]]));
export const idsOf = (value, ...kinds) => kinds.flatMap((kind) => itemsOf(value, kind).map((_, index) => `${kind}/${index}`));
export const kindOf = (id) => (id.split("/").length === 3 && id.startsWith("rule/") ? "step" : id.split("/")[0]);
/** A step's rule. Any other shape is its own. */
export const ownerOf = (id) => id.split("/").slice(0, 2).join("/");

export function pathOf(id) {
  const [kind, index, step] = id.split("/");
  if (!Object.hasOwn(LISTS, kind)) return [];
  return ["spec", LISTS[kind], Number(index), ...(step ? ["steps", Number(step)] : kind === "dead-letter" ? ["dlqTrigger"] : [])];
}

export const namePath = (id) => [...pathOf(id), ...(["trigger", "dead-letter"].includes(kindOf(id)) ? ["template"] : []), "name"];
export const nameOf = (value, id) => textOf(at(value, namePath(ownerOf(id))));
export const stepsOf = (value, id) => listOf(at(value, [...pathOf(ownerOf(id)), "steps"]));

/** The dependencies and rules: what gives events under a name. */
export const givers = (value) => idsOf(value, "dependency", "rule");
export const giverNamed = (value, name) => givers(value).find((id) => nameOf(value, id) === name);

/** Where a trigger or a join has its conditions. A rule that has `from` has none. */
export function conditionsPath(value, id) {
  if (kindOf(id) === "trigger") return [...pathOf(id), "template", "conditions"];
  return isMap(at(value, [...pathOf(id), "join"])) ? [...pathOf(id), "join", "conditions"] : null;
}

/** The names that a rule or trigger takes events from. */
export function inputsOf(value, id) {
  const path = conditionsPath(value, id);
  if (!path) return listOf(at(value, [...pathOf(id), "from"])).map(textOf);
  const conditions = textOf(at(value, path));
  if (conditions || kindOf(id) !== "trigger") return [...new Set(conditions.match(NAME))];
  return itemsOf(value, "rule").length ? [] : idsOf(value, "dependency").map((each) => nameOf(value, each));
}

export const readersOf = (value, name) => idsOf(value, "rule", "trigger").filter((id) => inputsOf(value, id).includes(name));

/** The names that a step, or a join's test, looks into with no event flowing, each with how. */
export function consultsOf(part) {
  const latest = [...textOf(part).matchAll(/\blatest(?:\.(\w+)|\[\\?["']([^"'\\]+))/g)].map(([, dotted, quoted]) => [dotted ?? quoted, "latest"]);
  return [...latest, ...(at(part, ["lookup", "from"]) ? [[part.lookup.from, "lookup"]] : [])];
}

/** The IDs of the dependencies and rules of these names, and of all that those need. */
export function upstreamOf(value, names, found = new Set()) {
  for (const id of names.map((name) => giverNamed(value, name))) {
    if (!id || found.has(id)) continue;
    found.add(id);
    const parts = kindOf(id) === "rule" ? [at(value, [...pathOf(id), "join"]), ...stepsOf(value, id)] : null;
    if (parts) upstreamOf(value, [...inputsOf(value, id), ...parts.flatMap(consultsOf).map(([name]) => name)], found);
  }
  return found;
}

/** What a rule or trigger could read without feeding itself. */
export const readableBy = (value, reader) => givers(value).filter((id) => !upstreamOf(value, [nameOf(value, id)]).has(reader));
