// JSON values as api.js gives them: a number that JavaScript would spell otherwise is a JSON.rawJSON.

export const isBranch = (value) => typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);

/** Null for what is no number, nor a text that spells one. */
export function asNumber(value) {
  const plain = JSON.isRawJSON?.(value) ? value.rawJSON : value;
  const isNumeric = typeof plain === "number" || (typeof plain === "string" && plain.trim() !== "");
  return isNumeric && Number.isFinite(Number(plain)) ? Number(plain) : null;
}

/** The leaves of a value, as [path, value]. */
export const leaves = (value, path) =>
  (isBranch(value) ? Object.entries(value).flatMap(([name, item]) => leaves(item, `${path}.${name}`)) : [[path, value]]);

export const sum = (values) => values.reduce((total, value) => total + value, 0);
