// Asking for a Sensor's firings, a page at a time, and retrying or dropping them.

import { ask, newestFirst } from "../core/api.js";
import { sum } from "../core/json.js";

const PAGE = 50;
const IDS_AT_ONCE = 200;
const MOST_MARKS = 300;

/** One of the lists `log`, `pending` and `failed`. Each partition gives its share of a page, and has its own cursor. */
export class Pages {
  firings = [];
  shares = [];
  notices = [];
  hasMore = false;
  #earlier = [];
  #here = { cursors: new Map(), start: 0 };

  constructor(resource, route, order) {
    [this.resource, this.route, this.order] = [resource, route, order];
  }

  get start() {
    return this.#here.start;
  }

  async load(filter, signal) {
    const limit = Math.ceil(PAGE / this.resource.lines.length);
    const after = [...this.#here.cursors.values()].join() || undefined;
    const lines = await ask(this.route, { ...this.resource.query, ...filter, after, limit: limit + 1 }, { signal });
    this.shares = [...Map.groupBy(lines, (line) => line.partition).values()].map((share) => share.slice(0, limit));
    this.firings = this.shares.length > 1 ? this.shares.flat().sort(this.order) : this.shares.flat();
    [this.hasMore, this.notices] = [this.firings.length < lines.length, lines.notices];
    if (!this.firings.length && this.#earlier.length) {
      this.turn(-1);
      await this.load(filter, signal);
    }
  }

  /** By 1 or -1, or with 0 to the first page. */
  turn(by) {
    if (by > 0 && this.hasMore) {
      const ends = this.shares.map((share) => [share[0].partition, share.at(-1).cursor]);
      this.#earlier.push(this.#here);
      this.#here = { cursors: new Map([...this.#here.cursors, ...ends]), start: this.start + this.firings.length };
      this.hasMore = false;
    } else if (by <= 0) {
      this.#here = this.#earlier.splice(by ? -1 : 0)[0] ?? this.#here;
    }
  }
}

/** By trigger and error, the commonest first. It has `.notices` if there were too many errors to tell apart. */
export async function failureGroups(resource, signal) {
  const lines = await ask("failed-groups", resource.query, { signal, seconds: 120 });
  const shares = [...Map.groupBy(lines, (group) => `${group.trigger} ${group.error}`).values()];
  const groups = shares.map((parts) => ({ ...parts[0], count: sum(parts.map((part) => part.count)) }));
  return Object.assign(groups.sort((a, b) => b.count - a.count), { notices: lines.notices });
}

const withAlert = (firing) => ({ ...firing, alert: Object.values(firing.events).map(({ data }) => data?.alert?.state).find((state) => typeof state === "string") });

/** Those that have ended and those that have not, each once, newest first. */
export async function firingsOfKey(resource, key, signal) {
  const query = { ...resource.query, key, limit: MOST_MARKS };
  const [pending, ended] = await Promise.all(["pending", "log"].map((route) => ask(route, query, { signal, seconds: 120 })));
  return [...new Map([...pending.map(withAlert), ...ended].map((firing) => [firing.id, firing])).values()].sort(newestFirst);
}

/** `route` is retry, drop, pending-retry or pending-drop. `which` has `ids`, or else is a filter, which may be empty. */
export async function settle(resource, route, { ids, ...filter }) {
  const queries = ids ? [] : [Object.values(filter).some(Boolean) ? filter : { all: 1 }];
  for (let start = 0; start < ids?.length; start += IDS_AT_ONCE) queries.push({ id: ids.slice(start, start + IDS_AT_ONCE).join() });
  const results = [];
  for (const query of queries) results.push(...await ask(route, { ...resource.query, ...query }, { method: "POST", seconds: 600 }));
  return { count: sum(results.map((result) => result.count)), isComplete: results.every((result) => result.complete !== false) };
}
