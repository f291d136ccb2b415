// The numbers in a key's events, by field, and the newest event of each dependency and rule.

import { asNumber, leaves } from "../core/json.js";

export const POINTS_KEPT = 20_000;
const FIELDS_KEPT = 200;

export const seconds = (text) => Date.parse(text) / 1000;

export class Readings {
  fields = new Map();
  newest = new Map();

  /** `time` is the one that rules go by, as is a firing's: the event's own if its dependency has `time`. */
  add(name, id, time, data) {
    if (data === undefined) return;
    const when = seconds(time);
    if (!(this.newest.get(name)?.when > when)) this.newest.set(name, { when, data });
    for (const [path, value] of leaves(data, name)) {
      const isNoise = path.startsWith(`${name}.header.`) || (!this.fields.has(path) && this.fields.size >= FIELDS_KEPT);
      if (isNoise || asNumber(value) === null) continue;
      const points = this.fields.get(path) ?? new Map();
      this.fields.set(path, points.set(id, [when, asNumber(value)]));
      if (points.size > POINTS_KEPT) points.delete(points.keys().next().value);
    }
  }

  columns(field) {
    const points = [...(this.fields.get(field)?.values() ?? [])].sort(([a], [b]) => a - b);
    return [points.map(([when]) => when), points.map(([, value]) => value)];
  }
}
