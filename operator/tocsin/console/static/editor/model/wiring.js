// The edits that add, move, connect and remove shapes. Each takes a value, and gives {value, id}: the shape to go on with.

import { NAME, conditionsPath, giverNamed, givers, idsOf, inputsOf, itemsOf, kindOf, nameOf, namePath, ownerOf, pathOf, readersOf, stepsOf, upstreamOf } from "./shapes.js";
import { at, inserted, listOf, moved, textOf, unusedName, updated, withFieldRenamed, withTexts, withValue } from "./values.js";

const RULES = ["spec", "rules"];
const GONE = "\0";

const newName = (value, wish) => unusedName(wish, givers(value).map((id) => nameOf(value, id)));
const triggerNames = (value) => idsOf(value, "trigger", "dead-letter").map((id) => nameOf(value, id));
const stepsPath = (id) => [...pathOf(ownerOf(id)), "steps"];
const withoutEmpty = (value, path) => (listOf(at(value, path)).length ? value : withValue(value, path, undefined));

/** A trigger with no conditions waits for every dependency, which a new dependency would change, and a rule forbids. */
function spelledOut(value) {
  return idsOf(value, "trigger").reduce((so, id) => {
    const path = conditionsPath(so, id);
    if (at(so, path) || !inputsOf(so, id).length) return so;
    return updated(so, path.slice(0, -1), ({ name, conditions: _, ...rest } = {}) => ({ name, conditions: inputsOf(so, id).join(" && "), ...rest }));
  }, value);
}

/** A rule reads only the rules above it. `id` is followed to its new place. */
function inOrder(value, id) {
  const [rules, order] = [idsOf(value, "rule"), new Set()];
  const needs = (rule) => [...upstreamOf(value, [nameOf(value, rule)])].filter((each) => each !== rule && rules.includes(each));
  const place = (rule, above) => {
    if (!above.includes(rule) && !order.has(rule)) needs(rule).forEach((each) => place(each, [...above, rule]));
    if (!above.includes(rule)) order.add(rule);
  };
  rules.forEach((rule) => place(rule, []));
  const sorted = withoutEmpty(withValue(value, RULES, [...order].map((rule) => at(value, pathOf(rule)))), RULES);
  return { value: sorted, id: id?.startsWith("rule/") ? id.replace(/\d+/, [...order].indexOf(ownerOf(id))) : id };
}

function conditionsWith(conditions, old, name) {
  const marked = conditions.replace(NAME, (each) => (each === old ? name ?? GONE : each));
  if (name) return marked;
  // It takes along the operator that binds it most tightly.
  const without = (text, operator) => text.replace(new RegExp(`${GONE}\\s*${operator}\\s*|\\s*${operator}\\s*${GONE}`, "g"), "").replace(/\(\s*([^\s()&|]+)\s*\)/g, "$1");
  return ["&&", "\\|\\|", "->\\s*!?"].reduce(without, marked).replaceAll(GONE, "");
}

/** A reader takes `name` in place of `old`. With no name, it stops reading `old`. */
function reading(value, reader, old, name) {
  const path = conditionsPath(value, reader);
  if (!path) return updated(value, [...pathOf(reader), "from"], (names) => [...new Set(listOf(names).flatMap((each) => (each === old ? name ?? [] : each)))]);
  const isRead = name && inputsOf(value, reader).includes(name);
  const rewired = updated(value, path, (text) => (text ? conditionsWith(textOf(text), old, isRead ? null : name) : text));
  if (!name) return rewired;
  if (kindOf(reader) === "rule") return updated(rewired, pathOf(reader), (rule) => withTexts(rule, (text) => withMember(text, "data", old, name)));
  return updated(rewired, pathOf(reader), (trigger) => withTexts(trigger, (text, field) => (["dependencyName", "payloadFrom"].includes(field) && text === old ? name : text)));
}

/** In an expression, such as latest.NAME. */
function withMember(text, holder, old, name) {
  const access = new RegExp(`(?<![\\w.])${holder}(?:\\.(\\w+)|\\[["']([^"']+)["']\\])`, "g");
  return text.replace(access, (whole, dotted, quoted) => ((dotted ?? quoted) !== old ? whole : /^[A-Za-z_]\w*$/.test(name) ? `${holder}.${name}` : `${holder}["${name}"]`));
}

/** Whatever names it goes on doing so. */
export function rename(value, id, name) {
  const [old, named] = [nameOf(value, id), withValue(value, namePath(id), name)];
  if (!old || !name || giverNamed(value, old) !== id || giverNamed(value, name)) return named;
  const rewired = readersOf(value, old).reduce((so, reader) => reading(so, reader, old, name), named);
  const consulting = (text, field) => (field === "from" && text === old ? name : withMember(text, "latest", old, name));
  return updated(rewired, RULES, (rules) => withTexts(rules, consulting));
}

export function reconnect(value, reader, old, name) {
  return inOrder(reading(spelledOut(value), reader, old, name), reader);
}

/** `how` is "only", "||" for each of its events as well, or "&&" to wait for it too. */
export function connect(given, reader, name, how) {
  let value = spelledOut(given);
  const inputs = inputsOf(value, reader);
  if (how === "only" && inputs.length) return inOrder(inputs.reduce((so, old) => (old === name ? so : reading(so, reader, old, name)), value), reader);
  if (how === "&&" && inputs.length && !conditionsPath(value, reader)) {
    value = updated(value, pathOf(reader), (rule) => ({ ...withFieldRenamed(rule, "from", "join"), join: { conditions: inputs.join(" || ") } }));
  }
  const path = conditionsPath(value, reader);
  if (!path) return inOrder(withValue(value, [...pathOf(reader), "from"], [...inputs, name]), reader);
  const joined = (text) => (text ? `${how === "&&" && text.includes("||") ? `(${text})` : text} ${how} ${name}` : name);
  return inOrder(updated(value, path, (text) => joined(textOf(text))), reader);
}

/** A place is where a plus was pressed: after the shape `from`, and before the shape `to`, if any. */
const giverAt = (value, { from, to }) => (from?.startsWith("source/") ? to : from ? ownerOf(from) : givers(value).at(-1));

function readersAt(value, place) {
  const { from, to } = place;
  if (to && ["rule", "trigger"].includes(kindOf(to))) return [to];
  return from && to ? readersOf(value, nameOf(value, giverAt(value, place))) : [];
}

export function addRule(given, place, steps = []) {
  const [input, name] = [nameOf(given, giverAt(given, place) ?? ""), newName(given, "rule")];
  const [readers, count] = [readersAt(given, place), itemsOf(given, "rule").length];
  const rewired = readers.reduce((so, reader) => reading(so, reader, input, name), spelledOut(given));
  const rule = { name, from: input ? [input] : [], ...(steps.length && { steps }) };
  // Before the triggers, where it is looked for.
  const spaced = at(rewired, RULES) ? rewired : updated(rewired, ["spec"], ({ triggers, ...rest } = {}) => ({ ...rest, rules: [], ...(triggers && { triggers }) }));
  return inOrder(inserted(spaced, RULES, count, rule), steps.length ? `rule/${count}/0` : `rule/${count}`);
}

/** In a rule if that changes only what the place leads to, and otherwise in a new one. */
export function addStep(value, place, step) {
  const into = (rule, index) => ({ value: inserted(value, stepsPath(rule), index, step), id: `${ownerOf(rule)}/${index}` });
  const [giver, { to }, readers] = [giverAt(value, place), place, readersAt(value, place)];
  if (to && kindOf(to) === "step") return into(to, pathOf(to).at(-1));
  const isWholeOutput = giver && kindOf(giver) === "rule" && readersOf(value, nameOf(value, giver)).length <= Math.max(1, readers.length);
  if (isWholeOutput) return into(giver, stepsOf(value, giver).length);
  const [reader] = readers;
  const isWholeInput = readers.length === 1 && kindOf(reader) === "rule" && !conditionsPath(value, reader) && inputsOf(value, reader).length === 1;
  return isWholeInput ? into(reader, 0) : addRule(value, place, [step]);
}

export function addTrigger(value, place, kind, action) {
  const [giver, count] = [giverAt(value, place), itemsOf(value, "trigger").length];
  const template = { name: unusedName(kind.toLowerCase(), triggerNames(value)), ...(giver && { conditions: nameOf(value, giver) }), [kind]: action };
  return { value: inserted(value, ["spec", "triggers"], count, { template }), id: `trigger/${count}` };
}

/** It starts as a copy of a dependency's source and key, and feeds what the place leads to. */
export function addDependency(given, place) {
  const upstream = [...upstreamOf(given, [nameOf(given, giverAt(given, place) ?? "")])].find((id) => kindOf(id) === "dependency");
  const { eventSourceName = "", eventName = "", key } = (upstream && at(given, pathOf(upstream))) ?? {};
  const [name, count] = [newName(given, "event"), itemsOf(given, "dependency").length];
  const value = inserted(spelledOut(given), ["spec", "dependencies"], count, { name, eventSourceName, eventName, ...(key && { key }) });
  const reader = place.to && ownerOf(place.to);
  const isRead = reader && ["rule", "trigger"].includes(kindOf(reader));
  return { value: isRead ? connect(value, reader, name, conditionsPath(value, reader)?.includes("join") ? "&&" : "||").value : value, id: `dependency/${count}` };
}

export function addDeadLetter(value, id) {
  const dlqTrigger = { template: { name: unusedName(`${nameOf(value, id)}-failed`, triggerNames(value)), log: {} }, atLeastOnce: true };
  return { value: updated(value, pathOf(id), (trigger) => ({ ...trigger, atLeastOnce: true, dlqTrigger })), id: id.replace("trigger", "dead-letter") };
}

/** What read a rule with one input goes on to read that input. */
export function remove(given, id) {
  const kind = kindOf(id);
  if (kind === "step") return { value: withoutEmpty(withValue(given, pathOf(id), undefined), stepsPath(id)), id: ownerOf(id) };
  const name = nameOf(given, id);
  const inputs = kind === "rule" ? inputsOf(given, id) : [];
  const readers = giverNamed(given, name) === id ? readersOf(given, name) : [];
  const rewired = readers.reduce((so, reader) => reading(so, reader, name, inputs.length === 1 ? inputs[0] : null), given);
  return { value: withoutEmpty(withValue(rewired, pathOf(id), undefined), RULES), id: "" };
}

/** Among its own kind, by -1 or 1. Null if it cannot go there. */
export function move(value, id, by) {
  const [list, from] = [pathOf(id).slice(0, -1), pathOf(id).at(-1)];
  if (typeof from !== "number" || at(value, [...list, from + by]) === undefined) return null;
  const result = { value: moved(value, list, from, from + by), id: id.replace(/\d+$/, from + by) };
  return kindOf(id) === "rule" && inOrder(result.value, result.id).id !== result.id ? null : result;
}

/** To the place of another step, or to the start of a rule. */
export function moveStep(value, id, onto) {
  const index = kindOf(onto) === "step" ? pathOf(onto).at(-1) : 0;
  const placed = inserted(withValue(value, pathOf(id), undefined), stepsPath(onto), index, at(value, pathOf(id)));
  return { value: withoutEmpty(placed, stepsPath(id)), id: `${ownerOf(onto)}/${index}` };
}
