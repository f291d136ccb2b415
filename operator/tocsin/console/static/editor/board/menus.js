// What can be added at a place, and how shapes can be connected.

import { blankOf, described } from "../form/schema.js";
import { conditionsPath, idsOf, inputsOf, kindOf, nameOf, ownerOf, readableBy } from "../model/shapes.js";
import { addDependency, addRule, addStep, addTrigger, connect, reconnect } from "../model/wiring.js";
import { openMenu } from "../parts.js";

function rewirings({ draft, apply }, { from, to }) {
  if (!to || !["rule", "trigger"].includes(kindOf(to))) return [];
  const [{ value }, old] = [draft, nameOf(draft.value, from)];
  const group = `Connect ${nameOf(value, to)}`;
  const others = readableBy(value, to).filter((id) => id !== ownerOf(from));
  const item = (label, hint, tone, name) => ({ group, label, hint, tone, run: () => apply(reconnect(draft.value, to, old, name), "shape") });
  return [
    ...others.map((id) => item(`Read ${nameOf(value, id)}`, `in place of ${old}`, kindOf(id), nameOf(value, id))),
    item("Disconnect", `Stop reading ${old}.`, "bad", null),
  ];
}

/** `place` is {from, to}: see wiring.js. */
export function addMenu(editor, anchor, place) {
  const { draft, forms, apply } = editor;
  const item = (group, tone, label, hint, edit) => ({ group, tone, label, hint, run: () => apply(edit(draft.value), "form") });
  const kinds = (model, names) => names.map((name) => [name, described(forms, model).properties[name]]);
  const shapes = [
    item("Shapes", "dependency", "Dependency", "Take in another event.", (value) => addDependency(value, place)),
    item("Shapes", "rule", "Rule", "Merge, join or re-key events, and hold steps.", (value) => addRule(value, place)),
  ];
  const steps = kinds("StepSpec", forms.steps).map(([kind, schema]) =>
    item("Steps", "step", kind, schema.description, (value) => addStep(value, place, { [kind]: blankOf(forms, schema) })));
  const triggers = kinds("TriggerTemplate", forms.actions).map(([kind, schema]) =>
    item("Triggers", "trigger", kind, schema.description, (value) => addTrigger(value, place, kind, blankOf(forms, schema))));
  openMenu("Add a step, rule, dependency or trigger", anchor, [...steps, ...shapes, ...triggers, ...rewirings(editor, place)]);
}

/** The rules and triggers that could read a shape's output, and do not yet. */
export function possibleReaders(value, id) {
  const isNew = (reader) => !inputsOf(value, reader).includes(nameOf(value, id)) || inputsOf(value, reader).length > 1;
  return idsOf(value, "rule", "trigger").filter((reader) => isNew(reader) && readableBy(value, reader).includes(ownerOf(id)));
}

export function connectTo({ draft, apply }, anchor, id, reader) {
  const [name, inputs] = [nameOf(draft.value, id), inputsOf(draft.value, reader)];
  const run = (how) => () => apply(connect(draft.value, reader, name, how), "shape");
  if (!inputs.length) return run("only")();
  const [group, others] = [`${nameOf(draft.value, reader)} reads ${name}`, inputs.filter((each) => each !== name).join(", ")];
  const both = kindOf(reader) === "rule" && !conditionsPath(draft.value, reader) ? "Makes it a join, which waits for both." : "It waits for both.";
  const more = [{ label: "As well", hint: "An event of either will do.", run: run("||") }, { label: "Together", hint: both, run: run("&&") }];
  const items = [{ label: "Instead", hint: `In place of ${others}.`, run: run("only") }, ...(inputs.includes(name) ? [] : more)];
  openMenu("How is it read?", anchor, items.map((item) => ({ ...item, group })));
}

export function connectMenu(editor, anchor, id) {
  const { value } = editor.draft;
  const item = (reader) => ({ group: `Connect ${nameOf(value, id)} to`, label: nameOf(value, reader), hint: kindOf(reader), tone: kindOf(reader), run: () => connectTo(editor, anchor, id, reader) });
  openMenu("Choose what reads it", anchor, possibleReaders(value, id).map(item));
}
