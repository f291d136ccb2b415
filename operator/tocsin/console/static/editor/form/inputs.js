// The controls for single values. An expression's completes names, and shows its value on a recent event.

import { parse } from "../../core/api.js";
import { cut, el, fill } from "../../core/dom.js";
import { isBranch } from "../../core/json.js";
import { inputsOf, kindOf, nameOf, ownerOf, readableBy } from "../model/shapes.js";
import { at, textOf } from "../model/values.js";
import { newest, request } from "../requests.js";
import { completing } from "./completion.js";
import { namesIn } from "./samples.js";
import { kindOfField } from "./schema.js";

const EVALUATED = ["cel", "aggregate", "path", "template"];
const WORDS = { expression: /(?:[\w.]|\[(?:\d+|"[^"]*")\])*$/, name: /(?:[\p{L}\p{N}_.]|-(?!>))*$/u, whole: /.*$/ };
const LONGEST_VALUE = 300;

const shownValue = (value) => cut(JSON.stringify(value), LONGEST_VALUE);

/** A number, true or a list is taken for what it spells, where the field allows one. */
function valueOf(text, kind) {
  if (kind === "text") return text;
  try {
    const value = parse(text);
    return kind === "any" || !isBranch(value) ? value : text;
  } catch {
    return text;
  }
}

/** For a field that names another part of the draft, or an event. */
function namesFor({ editor: { draft: { value }, about }, id }, path, language) {
  const field = path.findLast((part) => typeof part === "string");
  const reader = ownerOf(id).replace("dead-letter", "trigger");
  if (language === "conditions" || (field === "from" && !path.includes("transitions"))) return readableBy(value, reader).map((each) => [nameOf(value, each), kindOf(each)]);
  if (["dependencyName", "payloadFrom"].includes(field)) return inputsOf(value, reader).map((name) => [name]);
  if (kindOf(id) !== "dependency") return [];
  if (field === "eventSourceName") return [...new Set(about.subjects.map(([source]) => source))].map((name) => [name]);
  const source = at(value, [...path.slice(0, -1), "eventSourceName"]);
  return field === "eventName" ? about.subjects.filter(([each]) => each === source).map(([, name]) => [name]) : [];
}

function expressionParts(form, input, path, language) {
  const { editor: { draft, forms }, signal } = form;
  const [samples, result, fresh] = [form.samplesFor(path), el("output.result"), newest(signal)];
  const isOfContext = String(path.at(-1)).startsWith("context");
  const fitting = () => samples.of(at(draft.value, [...path.slice(0, -1), "dependencyName"]));
  const offers = () => [
    ...namesIn(fitting(), language, isOfContext).map(([name, value]) => [name, shownValue(value)]),
    ...(language === "aggregate" && !input.value.includes("(") ? forms.aggregates.map((name) => [`${name}(`]) : []),
  ].sort((a, b) => b[0].endsWith("(") - a[0].endsWith("("));
  const evaluate = async () => {
    const [[sample], life] = [fitting(), fresh()];
    const given = isOfContext && sample ? { data: { ...sample.context, key: sample.key } } : sample;
    const answer = given && input.value ? await request("evaluate", { language, text: input.value, sample: given }, life).catch(() => ({})) : {};
    if (!life.aborted) fill(result, "value" in answer ? [language === "aggregate" ? "takes " : "= ", el("code", shownValue(answer.value))] : answer.error && el("span.warn", `On this event: ${answer.error}`));
  };
  input.addEventListener("input", evaluate);
  samples.addEventListener("change", evaluate, { signal });
  evaluate();
  return [completing(input, offers, WORDS.expression), result];
}

function textInput(form, schema, path, attributes, isRequired) {
  const [language, kind] = [schema["x-language"], kindOfField(schema)];
  const value = at(form.editor.draft.value, path);
  const input = el(language ? "textarea.code" : "textarea", { ...attributes, rows: 1, spellcheck: "false", autocapitalize: "off", placeholder: textOf(schema.default) || false });
  // Text that spells a number is shown in quotes where it could be taken for one.
  input.value = kind === "any" && typeof value === "string" && valueOf(value, kind) !== value ? JSON.stringify(value) : textOf(value);
  input.addEventListener("input", () => form.type(path, input.value || isRequired ? valueOf(input.value, kind) : undefined, input));
  const parts = EVALUATED.includes(language) && form.id !== "sensor" ? expressionParts(form, input, path, language)
    : [completing(input, () => namesFor(form, path, language), language ? WORDS.name : WORDS.whole)];
  input.addEventListener("keydown", (event) => event.key === "Enter" && !event.shiftKey && language !== "script" && !input.value.includes("\n") && event.preventDefault());
  return [el("div.entry", input, parts[0]), parts[1]];
}

function choiceInput(form, schema, path, attributes, isRequired) {
  const value = at(form.editor.draft.value, path) ?? undefined;
  const choices = [...new Set([...(isRequired && value !== undefined ? [] : [undefined]), ...(schema.enum ?? [true, false]).filter((each) => each !== ""), value])];
  const unset = isRequired ? "Choose…" : schema.default == null || schema.default === "" ? "Not set" : `Default: ${schema.default}`;
  const options = choices.map((each) => new Option(each === undefined ? unset : textOf(each), textOf(each), false, each === value));
  return el("select", { ...attributes, onchange: ({ target }) => form.type(path, choices[target.selectedIndex], target) }, options);
}

/** `path` is read at each edit, so whoever renames the field may change it in place. */
export function input(form, schema, path, attributes, isRequired) {
  return (["choice", "boolean"].includes(kindOfField(schema)) ? choiceInput : textInput)(form, schema, path, attributes, isRequired);
}
