// Reading the JSON Schema of the models. `forms` is what editor/work/forms.py gives.

import { isMap } from "../model/values.js";

export const described = (forms, model) => forms.schema.$defs[model];

/** With no reference and no choice of types left. Of several types, it is the one that `value` has. */
export function resolved(forms, { $ref, anyOf, oneOf, ...own }, value) {
  if ($ref) return { ...resolved(forms, described(forms, $ref.split("/").at(-1)), value), ...own };
  const choices = (anyOf ?? oneOf ?? []).filter((each) => each.type !== "null").map((each) => resolved(forms, each, value));
  if (choices.length < 2) return { ...choices[0], ...own };
  const branch = choices.find(({ type }) => type === (isMap(value) ? "object" : Array.isArray(value) && "array"));
  return { ...(branch ?? { "x-language": choices.find((each) => each["x-language"])?.["x-language"] }), ...own };
}

/** model, map, list, choice, boolean, number, text, or any. */
export function kindOfField(schema) {
  if (schema.properties) return "model";
  if (schema.type === "object") return "map";
  if (schema.type === "array") return "list";
  if (schema.enum) return "choice";
  if (schema.type === "string" || schema["x-language"]) return "text";
  return { boolean: "boolean", integer: "number", number: "number" }[schema.type] ?? "any";
}

export const entrySchema = (schema) => [...Object.values(schema.patternProperties ?? {}), schema.additionalProperties].find(isMap) ?? {};

/** What a field starts as when it is added. */
export function blankOf(forms, given) {
  const schema = resolved(forms, given);
  switch (kindOfField(schema)) {
    case "model": return {};
    case "map": return { name: blankOf(forms, entrySchema(schema)) };
    case "list": return [blankOf(forms, schema.items ?? {})];
    case "choice": return schema.default || schema.enum[0];
    case "boolean": return !schema.default;
    case "number": return schema.default ?? schema.maximum ?? schema.minimum ?? 1;
    default: return "";
  }
}

export const isUnsupported = (schema) => /^not supported/i.test(schema.description ?? "");
