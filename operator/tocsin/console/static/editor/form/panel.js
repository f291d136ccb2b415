// The details of one shape of a draft: its form, its faults, a recent event, and what a trial counted at it.

import { button, callout, counted, el, empty, fill, number, pill, put, sentence, time } from "../../core/dom.js";
import { jsonTree } from "../../parts/json_tree.js";
import { connectMenu } from "../board/menus.js";
import { kindOf, nameOf, namePath, pathOf } from "../model/shapes.js";
import { engineId, kindIn } from "../model/sketch.js";
import { at, isSame, isWithin, withValue } from "../model/values.js";
import { addDeadLetter, move, remove, rename } from "../model/wiring.js";
import { iconButton } from "../parts.js";
import { newest } from "../requests.js";
import { field, modelFields } from "./fields.js";
import { Samples } from "./samples.js";
import { blankOf, described, resolved } from "./schema.js";

const CONTROLS = "textarea, input, select, button";

/** What fields need of the panel that they are in. */
class Form {
  /** The paths of fields that are shown though they are not set. */
  opened = new Set();
  element = el("div.form");
  #slots = [];
  #samples = new Map();
  #renaming = null;

  constructor(editor, id, signal) {
    Object.assign(this, { editor, id, life: signal, fresh: newest(signal) });
    editor.draft.addEventListener("value", ({ detail }) => detail instanceof Node && this.element.contains(detail) || this.draw(), { signal });
    editor.draft.addEventListener("check", () => this.#showFaults(), { signal });
  }

  samplesFor(path) {
    const isBeforeSplit = path.at(-1) === "split";
    if (!this.#samples.has(isBeforeSplit)) this.#samples.set(isBeforeSplit, new Samples(this.editor, this.id, this.life, { isBeforeSplit }));
    return this.#samples.get(isBeforeSplit);
  }

  /** Where the faults of a path are shown, and those within it that have no place of their own. */
  slot(path) {
    this.#slots.push({ path, element: el("div.faults", { "aria-live": "polite" }) });
    return this.#slots.at(-1).element;
  }

  /** An edit by a control that is to stay as it is. */
  type(path, item, control) {
    const { draft } = this.editor;
    if (!isSame(path, namePath(this.id)) || this.id === "sensor") return draft.edit(withValue(draft.value, path, item), control);
    // From the name as it was, since on the way to a new one it may be empty, or another shape's.
    if (this.#renaming?.result !== draft.value) this.#renaming = { start: draft.value };
    draft.edit(rename(this.#renaming.start, this.id, item), control);
    this.#renaming.result = draft.value;
  }

  /** An edit after which the form is drawn again, with the focus at `path`. */
  change(edit, path) {
    this.editor.draft.edit(edit(this.editor.draft.value));
    this.draw();
    if (path) this.focus(this.element.querySelector(`[data-path="${CSS.escape(path.join("/"))}"]`));
  }

  /** On the first thing there that is still to be filled in, or else the first. */
  focus(within = this.element) {
    const inputs = [...within?.querySelectorAll("textarea, input, select") ?? []];
    const first = inputs.find((each) => each.matches("input") || !each.value) ?? inputs[0] ?? within?.querySelector("button");
    first?.focus();
    first?.select?.();
  }

  draw() {
    const controls = () => [...this.element.querySelectorAll(CONTROLS)];
    const focused = controls().indexOf(document.activeElement);
    [this.#slots, this.signal] = [[], this.fresh()];
    const isThere = at(this.editor.draft.value, pathOf(this.id)) !== undefined && (this.id === "sensor" || pathOf(this.id).length);
    put(this.element, isThere ? [this.slot(pathOf(this.id)), FORMS[kindOf(this.id)](this, this.editor.forms, pathOf(this.id))] : empty("This is no longer part of the draft."));
    if (focused >= 0) (controls()[focused] ?? controls().at(-1))?.focus({ preventScroll: true });
    this.#showFaults();
  }

  #showFaults() {
    const { draft, holderOf } = this.editor;
    this.element.inert = !draft.isReadable;
    const placeOf = ({ path }) => this.#slots.filter((slot) => isWithin(path, slot.path)).sort((a, b) => b.path.length - a.path.length)[0];
    const placed = Map.groupBy(draft.faults.filter((fault) => holderOf(fault) === this.id), placeOf);
    for (const slot of this.#slots) {
      const row = ({ path, message, warning }) => {
        const inner = path.slice(slot.path.length).findLast((part) => typeof part === "string");
        return el(warning ? "p.warn" : "p.bad", inner ? `${inner}: ${message}` : sentence(message));
      };
      fill(slot.element, placed.get(slot)?.map(row));
    }
  }
}

/** For a model that has exactly one of several `kinds` of field: a choice of kind, and that one's form. */
function oneOf(form, model, kinds, path, label) {
  const { draft, forms } = form.editor;
  const kind = kindIn(at(draft.value, path), kinds);
  const change = ({ target }) => form.change((value) => {
    const without = kinds.reduce((so, each) => withValue(so, [...path, each], undefined), value);
    return withValue(without, [...path, target.value], blankOf(forms, model.properties[target.value]));
  });
  const options = [!kind && new Option("Choose…", ""), kinds.map((each) => new Option(each, each, false, each === kind))];
  const choice = el("div.field.kind", el("div.label", el("label", { for: "kind" }, label)), el("select", { id: "kind", onchange: change }, options));
  const place = [...path, kind];
  const schema = kind && resolved(forms, model.properties[kind], at(draft.value, place));
  if (!schema?.properties) return [choice, kind && field(form, model.properties[kind], place, true)];
  choice.append(el("p.about", schema.description));
  return [choice, form.slot(place), modelFields(form, schema, place)];
}

function triggerForm(form, forms, path) {
  const [template, isLetter] = [described(forms, "TriggerTemplate"), kindOf(form.id) === "dead-letter"];
  const { draft, apply } = form.editor;
  const mayHaveLetter = !isLetter && !at(draft.value, [...path, "dlqTrigger"]);
  return [
    modelFields(form, template, [...path, "template"], { omit: forms.actions, always: isLetter ? [] : ["conditions"] }),
    el("h3", "Action"), oneOf(form, template, forms.actions, [...path, "template"], "type"),
    el("h3", "Delivery"), modelFields(form, described(forms, "Trigger"), path, { omit: ["template", "dlqTrigger", ...(at(draft.value, [...path, "renamedFrom"]) ? [] : ["renamedFrom"])] }),
    mayHaveLetter && el("div.chips", button("+ dlqTrigger", () => apply(addDeadLetter(draft.value, form.id), "form"), { class: "chip", "aria-label": "Add dlqTrigger" })),
  ];
}

const FORMS = {
  sensor: (form, forms) => [
    modelFields(form, described(forms, "ObjectMeta"), ["metadata"], { omit: ["uid", "generation", "creationTimestamp"] }),
    el("h3", "Spec"), modelFields(form, described(forms, "SensorSpec"), ["spec"], { omit: ["dependencies", "rules", "triggers"] }),
  ],
  dependency: (form, forms, path) => modelFields(form, described(forms, "Dependency"), path, { always: ["key"] }),
  rule: (form, forms, path) => modelFields(form, described(forms, "Rule"), path, { omit: ["steps"] }),
  step: (form, forms, path) => oneOf(form, described(forms, "StepSpec"), forms.steps, path, "step"),
  trigger: triggerForm,
  "dead-letter": triggerForm,
};

function heading({ draft, forms }, id) {
  const [kind, { value }] = [kindOf(id), draft];
  if (kind === "sensor") return [el("small", "Sensor"), "Settings"];
  if (kind === "step") return [el("small", `Step ${pathOf(id).at(-1) + 1} of the rule ${nameOf(value, id)}`), kindIn(at(value, pathOf(id)), forms.steps) ?? "step"];
  return [el("small", sentence(kind.replace("-", " "))), nameOf(value, id) || "(no name)"];
}

function actions(editor, id) {
  const { draft, apply } = editor;
  const mover = (icon, label, by) => iconButton(icon, label, () => apply(move(draft.value, id, by), "shape"), { disabled: !move(draft.value, id, by) && "" });
  return [
    kindOf(id) !== "dead-letter" && [mover("up", "Move earlier", -1), mover("down", "Move later", 1)],
    ["dependency", "rule", "step"].includes(kindOf(id)) && button("Connect to…", ({ target }) => connectMenu(editor, target, id)),
    button("Remove", () => apply(remove(draft.value, id), "shape"), { class: "danger" }),
  ];
}

function recentEvent(samples, signal) {
  const [element, opened] = [el("section.sample"), new Map()];
  const show = () => {
    const { all, index } = samples;
    const step = (icon, label, by) => iconButton(icon, label, () => samples.choose((index + by + all.length) % all.length), { "data-focus": label, disabled: all.length < 2 && "" });
    const again = button("Refresh", () => samples.load(true), { class: "chip end" });
    if (!all.length) return fill(element, el("h3", "A recent event"), el("div.toolbar", el("span.muted", samples.remark), again));
    const { context, key, data } = all[index];
    const place = el("span.count", `${index + 1} of ${all.length} · `, time(context.time, 0), key && ` · key ${key}`);
    fill(element, el("h3", "A recent event, as it gets here"), el("div.toolbar", step("previous", "Newer event", -1), step("next", "Older event", 1), place, again), jsonTree(data, { opened }));
  };
  samples.addEventListener("change", show, { signal });
  show();
  return element;
}

function tried({ draft, trial }, id) {
  const [summary, node] = [trial.summaryFor(draft.value), engineId(draft.value, id)];
  const counts = summary?.counts[node];
  if (!counts) return [];
  const reason = ({ reason: name, details }) => [
    el("div.head", pill(summary.faultReasons.includes(name) ? "bad" : "warn", `${number(counts.dropped[name] ?? counts.skipped[name] ?? 0)} ${name}`)),
    [...new Set(details)].map((detail) => el("div.detail.count", detail)),
  ];
  return [
    el("h3", trial.isOutdated ? "In the last trial, before your edits" : "In the trial"),
    el("p", `${counted(counts.received, "event")} came in, and ${number(counts.passed)} ${kindOf(id) === "trigger" ? "fired" : "went on"}.`),
    summary.examples.filter((each) => each.node === node).map(reason),
  ];
}

/** Gives the `content`, and `focus()`. */
export function panel(editor, id, signal) {
  if (!Object.hasOwn(FORMS, kindOf(id))) return { content: callout("warn", "This is no part of the draft."), focus: () => {} };
  const [form, title, tools, results] = [new Form(editor, id, signal), el("h2"), el("div.toolbar"), el("div")];
  const show = () => {
    const isShape = id !== "sensor" && at(editor.draft.value, pathOf(id)) !== undefined;
    fill(title, heading(editor, id));
    fill(tools, isShape && actions(editor, id));
    fill(results, isShape && tried(editor, id));
  };
  editor.draft.addEventListener("value", show, { signal });
  editor.trial.addEventListener("result", show, { signal });
  show();
  form.draw();
  return { content: [title, tools, form.element, id !== "sensor" && recentEvent(form.samplesFor([]), signal), results], focus: () => form.focus() };
}
