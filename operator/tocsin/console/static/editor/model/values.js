// A manifest's value, which is never changed in place, and may have any shape while it is being typed.

import { isBranch } from "../../core/json.js";

export const isMap = (value) => isBranch(value) && !Array.isArray(value);
export const listOf = (value) => (Array.isArray(value) ? value : []);
export const textOf = (value) => (typeof value === "string" ? value : value == null ? "" : JSON.stringify(value));
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);
export const isWithin = (path, outer) => outer.every((part, index) => path[index] === part);

export const at = (value, path) => path.reduce((holder, part) => (isBranch(holder) && Object.hasOwn(holder, part) ? holder[part] : undefined), value);

/** A copy with `item` at the path, or with nothing there if it is undefined. */
export function withValue(value, [part, ...rest], item) {
  if (part === undefined) return item;
  if (item === undefined && at(value, [part, ...rest]) === undefined) return value;
  const inner = withValue(at(value, [part]), rest, item);
  if (typeof part === "number") return listOf(value).toSpliced(part, 1, ...(inner === undefined ? [] : [inner]));
  const fields = { ...(isMap(value) ? value : {}), [part]: inner };
  return Object.fromEntries(Object.entries(fields).filter(([, each]) => each !== undefined));
}

export const updated = (value, path, change) => withValue(value, path, change(at(value, path)));
export const inserted = (value, path, index, item) => updated(value, path, (items) => listOf(items).toSpliced(index, 0, item));
export const moved = (value, path, from, to) => updated(value, path, (items) => items.toSpliced(from, 1).toSpliced(to, 0, items[from]));

/** In its place among the others. */
export const withFieldRenamed = (fields, old, name) => Object.fromEntries(Object.entries(fields).map(([each, item]) => [each === old ? name : each, item]));

/** A copy in which `change(text, field)` has been applied to every text. */
export function withTexts(value, change, field = "") {
  if (Array.isArray(value)) return value.map((item) => withTexts(item, change, field));
  if (isMap(value)) return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, withTexts(item, change, name)]));
  return typeof value === "string" ? change(value, field) : value;
}

export function unusedName(wish, taken) {
  for (let number = 1; ; number += 1) {
    const name = number === 1 ? wish : `${wish}${number}`;
    if (!taken.includes(name)) return name;
  }
}
