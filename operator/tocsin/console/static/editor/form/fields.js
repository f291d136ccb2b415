// A form from a schema. It knows no step and no trigger, so a new one needs no code here.

import { button, el } from "../../core/dom.js";
import { isBranch } from "../../core/json.js";
import { jsonTree } from "../../parts/json_tree.js";
import { at, inserted, isMap, listOf, moved, unusedName, updated, withFieldRenamed, withValue } from "../model/values.js";
import { iconButton } from "../parts.js";
import { input } from "./inputs.js";
import { blankOf, entrySchema, isUnsupported, kindOfField, resolved } from "./schema.js";

const MARK = /^\(hidden-[0-9a-f]+\)$/;
// A form whose model requires nothing starts with this many of its fields.
const FIRST_FIELDS = 2;
// An item of a list offers this many of its other fields, until asked for all.
const FIRST_CHIPS = 3;
const MOST_ROWS = 100;
let fields = 0;

const addButton = (label, onclick, title) => button(`+ ${label}`, onclick, { class: "chip", title, "aria-label": `Add ${label}` });

function hiddenValue(form, schema, path, id) {
  const replace = () => form.change((value) => withValue(value, path, blankOf(form.editor.forms, schema)), path);
  return el("div.kept", el("span.muted", "Hidden, and kept as it is"), button("Replace", replace, { id, "aria-label": `Replace the hidden ${path.at(-1)}` }));
}

const asTree = (form, value, path) => [jsonTree(value), button("Edit in the YAML", () => form.editor.showInYaml(path))];

function listRows(form, schema, path) {
  const [items, name] = [listOf(at(form.editor.draft.value, path)), path.at(-1)];
  const row = (item, index) => {
    const [itemSchema, place] = [resolved(form.editor.forms, schema.items ?? {}, item), [...path, index]];
    const tools = el("div.row-tools",
      isBranch(item) && index > 0 && iconButton("up", `Move ${name} ${index + 1} up`, () => form.change((value) => moved(value, path, index, index - 1), [...path, index - 1])),
      iconButton("close", `Remove ${name} ${index + 1}`, () => form.change((value) => withValue(value, items.length > 1 ? place : path, undefined))));
    return el(isBranch(item) ? "div.item.boxed" : "div.item", { "data-path": place.join("/") },
      el("div.content", control(form, itemSchema, place, { "aria-label": `${name} ${index + 1}` }, true), form.slot(place)), tools);
  };
  const add = () => form.change((value) => inserted(value, path, items.length, blankOf(form.editor.forms, schema.items ?? {})), [...path, items.length]);
  return [items.map(row), el("div.chips", addButton(`to ${name}`, add))];
}

function mapRows(form, schema, path) {
  const now = () => at(form.editor.draft.value, path) ?? {};
  const row = ([name, item]) => {
    const [place, itemSchema] = [[...path, name], resolved(form.editor.forms, entrySchema(schema), item)];
    const label = el("input.code", { type: "text", value: name, "aria-label": `Name in ${path.at(-1)}`, spellcheck: "false", autocapitalize: "off" });
    label.addEventListener("input", () => {
      const isTaken = label.value !== place.at(-1) && Object.hasOwn(now(), label.value);
      label.ariaInvalid = String(isTaken);
      if (!isTaken) form.type(path, withFieldRenamed(now(), place.splice(-1, 1, label.value)[0], label.value), label);
    });
    label.addEventListener("blur", () => Object.assign(label, { value: place.at(-1), ariaInvalid: "false" }));
    const drop = () => form.change((value) => withValue(value, Object.keys(now()).length > 1 ? place : path, undefined));
    return el("div.item.pair", { "data-path": place.join("/") }, label,
      el("div.content", control(form, itemSchema, place, { "aria-label": `Value in ${path.at(-1)}` }, true), form.slot(place)),
      el("div.row-tools", iconButton("close", `Remove ${name}`, drop)));
  };
  const add = () => {
    const place = [...path, unusedName("name", Object.keys(now()))];
    form.change((value) => withValue(value, place, blankOf(form.editor.forms, entrySchema(schema))), place);
  };
  return [Object.entries(now()).map(row), el("div.chips", addButton(`to ${path.at(-1)}`, add))];
}

function control(form, schema, path, attributes, isRequired) {
  const [value, kind] = [at(form.editor.draft.value, path) ?? undefined, kindOfField(schema)];
  if (typeof value === "string" && MARK.test(value)) return hiddenValue(form, schema, path, attributes.id);
  const fits = value === undefined || (kind === "list" ? Array.isArray(value) : ["model", "map"].includes(kind) === isMap(value) && !Array.isArray(value));
  if (isBranch(value) && (!fits || Object.keys(value).length > MOST_ROWS)) return asTree(form, value, path);
  if (!fits) return input(form, {}, path, attributes, isRequired);
  if (kind === "model") return modelFields(form, schema, path);
  if (kind === "list") return listRows(form, schema, path);
  return kind === "map" ? mapRows(form, schema, path) : input(form, schema, path, attributes, isRequired);
}

/** One field of a model: its name, its control, its faults and what it is for. */
export function field(form, given, path, isRequired) {
  const value = at(form.editor.draft.value, path);
  const [schema, name, id] = [resolved(form.editor.forms, given, value), path.at(-1), `field-${(fields += 1)}`];
  const isGroup = ["model", "map", "list"].includes(kindOfField(schema));
  const drop = () => {
    form.opened.delete(path.join("/"));
    form.change((whole) => withValue(whole, path, undefined));
  };
  const head = el("div.label", el("label", { for: !isGroup && id, title: schema.description }, name),
    !isRequired && iconButton("close", `Remove ${name}`, drop, { tabindex: !isGroup && -1 }));
  const about = schema.description && el("p.about", { id: `${id}-about` }, schema.description);
  const body = control(form, schema, path, { id, "aria-describedby": `${id}-about` }, isRequired);
  const content = isGroup ? [about, form.slot(path), el("div.nested", body)] : [body, form.slot(path), about];
  return el("div.field", { "data-path": path.join("/"), role: isGroup && "group", "aria-label": isGroup && name }, head, content);
}

/** Those that are set or required, and a button to add each of the others. */
export function modelFields(form, schema, path, { omit = [], always = [] } = {}) {
  const value = at(form.editor.draft.value, path);
  const isSet = (name) => at(value, [name]) !== undefined;
  const known = Object.entries(schema.properties).filter(([name, each]) => !omit.includes(name) && (isSet(name) || !isUnsupported(each)));
  const kindOf = (each) => kindOfField(resolved(form.editor.forms, each));
  const isSingle = (each) => !["model", "map", "list"].includes(kindOf(each));
  const required = schema.required ?? [];
  if (!required.length && !Object.keys(value ?? {}).length) {
    for (const [name, each] of known.slice(0, FIRST_FIELDS)) if (isSingle(each)) form.opened.add([...path, name].join("/"));
  }
  const isShown = ([name]) => isSet(name) || required.includes(name) || always.includes(name) || form.opened.has([...path, name].join("/"));
  const chip = ([name, each]) => addButton(name, () => {
    form.opened.add([...path, name].join("/"));
    const isLeftUnset = isSingle(each) && kindOf(each) !== "boolean";
    form.change((whole) => (isLeftUnset ? whole : updated(whole, [...path, name], () => blankOf(form.editor.forms, each))), [...path, name]);
  }, each.description);
  const shown = known.filter(isShown).sort(([a], [b]) => required.includes(b) - required.includes(a));
  const unknown = Object.keys(isMap(value) ? value : {}).filter((name) => !Object.hasOwn(schema.properties, name));
  const [others, all] = [known.filter((each) => !isShown(each)), [...path, "*"].join("/")];
  const isCut = path.slice(3).some((part, index) => typeof part === "number" && path[index + 2] !== "steps") && others.length > FIRST_CHIPS + 1 && !form.opened.has(all);
  const more = button("More…", () => form.opened.add(all) && form.draw(), { class: "chip" });
  return [
    shown.map(([name, each]) => field(form, each, [...path, name], required.includes(name))),
    unknown.map((name) => field(form, {}, [...path, name], false)),
    el("div.chips", isCut ? [others.slice(0, FIRST_CHIPS).map(chip), more] : others.map(chip)),
  ];
}
