// A draft as a Graph. It is drawn from the value as it stands, so a shape with a fault is still there to be mended.

import { isBranch, sum } from "../../core/json.js";
import { Graph } from "../../model/graph.js";
import { consultsOf, giverNamed, idsOf, inputsOf, kindOf, nameOf, pathOf, stepsOf } from "./shapes.js";
import { at, isMap, isWithin, textOf } from "./values.js";

function gist(fields) {
  if (!isMap(fields)) return textOf(fields);
  return Object.entries(fields).map(([name, value]) => (isBranch(value) ? name : `${name} ${textOf(value)}`)).join(", ");
}

export const kindIn = (part, kinds) => kinds.find((kind) => at(part, [kind]) != null);

export function nodesOf(value, forms) {
  const field = (id, ...path) => at(value, [...pathOf(id), ...path]);
  const node = (id, kind, caption, inputs, more) => ({ id, kind, label: nameOf(value, id) || "(no name)", caption, inputs, ...more });
  const inputs = (id) => inputsOf(value, id).flatMap((name) => giverNamed(value, name) ?? []);
  const consults = (part) => Object.fromEntries(consultsOf(part).flatMap(([name, how]) => (giverNamed(value, name) ? [[giverNamed(value, name), how]] : [])));
  const [sources, published] = [new Map(), new Map()];

  const dependencies = idsOf(value, "dependency").map((id) => {
    const label = ["eventSourceName", "eventName"].map((name) => textOf(field(id, name)) || "?").join("/");
    if (!sources.has(label)) sources.set(label, { id: `source/${label}`, kind: "source", label, caption: "source", inputs: [], to: { node: id } });
    return node(id, "dependency", field(id, "key") ? `by ${textOf(field(id, "key"))}` : field(id, "filters") ? "filters" : "dependency", [`source/${label}`]);
  });
  const rules = idsOf(value, "rule").flatMap((id, rule) => {
    const [join, key] = [field(id, "join"), field(id, "key")];
    const steps = stepsOf(value, id).map((step, index) => {
      const kind = kindIn(step, forms.steps);
      const more = { label: kind ?? "step", rule, consults: consults(step) };
      return node(`${id}/${index}`, "step", gist(kind ? step[kind] : step), [index ? `${id}/${index - 1}` : id], more);
    });
    const caption = join ? textOf(at(join, ["conditions"])) : key ? `by ${textOf(key)}` : "rule";
    return [node(id, join ? "join" : "rule", caption, inputs(id), { consults: consults(join) }), ...steps];
  });
  const acting = (id, kind, prefix, from) => {
    for (const [event, isResult] of [[field(id, "template", "emit", "eventName"), false], [field(id, "result", "eventName"), true]]) {
      if (!event) continue;
      const label = `${textOf(at(value, ["metadata", "name"]))}/${textOf(event)}`;
      if (!published.has(label)) published.set(label, { id: `published/${label}`, kind: "published", label, caption: "published", inputs: [], results: [], to: { node: id } });
      published.get(label).inputs = [...new Set([...published.get(label).inputs, id])];
      if (isResult) published.get(label).results.push(id);
    }
    return node(id, kind, prefix + (kindIn(field(id, "template"), forms.actions) ?? "no action"), from);
  };
  const triggers = idsOf(value, "trigger").flatMap((id, index) => [
    acting(id, "trigger", "", inputs(id)), ...(field(id, "dlqTrigger") ? [acting(`dead-letter/${index}`, "dead-letter", "dead letter, ", [id])] : []),
  ]);
  return [...sources.values(), ...dependencies, ...rules, ...triggers, ...published.values()];
}

/** The name by which the engine counts for a shape. */
export function engineId(value, id) {
  const [kind, , step] = id.split("/");
  return pathOf(id).length ? [kind, nameOf(value, id), step].filter(Boolean).join("/") : id;
}

export class Sketch extends Graph {
  faults = new Map();
  faultReasons = [];

  /** The shape that a fault's path lies in, or "sensor". */
  holderOf({ path }) {
    const around = [...this.nodes.keys()].filter((id) => pathOf(id).length && isWithin(path, pathOf(id)));
    return around.at(-1) ?? "sensor";
  }

  /** `summary` is a trial's, of a draft with these same shapes, or null. */
  update(value, faults, summary) {
    this.faults = Map.groupBy(faults, (fault) => this.holderOf(fault));
    this.faultReasons = summary?.faultReasons ?? [];
    const counts = [...this.nodes.keys()].flatMap((id) => {
      const own = summary?.counts[engineId(value, id)];
      // A trial takes every action to succeed.
      return own ? [[id, own], ...(kindOf(id) === "trigger" ? [[id.replace("trigger", "action"), { succeeded: own.passed }]] : [])] : [];
    });
    this.setCounts(Object.fromEntries(counts));
  }

  fault(node) {
    const fault = this.faults.get(node.id)?.find((each) => !each.warning);
    const field = fault?.path.slice(pathOf(node.id).length).findLast((part) => typeof part === "string");
    return fault && (field && field !== node.label ? `in ${field}: ${fault.message}` : fault.message);
  }

  marks(node) {
    const { passed, dropped, skipped = {} } = this.of(node.id);
    const inError = sum(Object.entries(dropped).map(([reason, count]) => (this.faultReasons.includes(reason) ? count : 0)));
    const warnings = (this.faults.get(node.id) ?? []).filter((each) => each.warning).length;
    return [
      ["warn", warnings, warnings === 1 ? "warning" : "warnings"], ["bad", inError, "in error"], ["bad", sum(Object.values(skipped)), "skipped"],
      ["good", node.kind === "trigger" ? passed : 0, "fired"], ["warn", this.dropped([node.id]) - inError, "dropped"],
    ];
  }
}
