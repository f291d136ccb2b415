// One Sensor or EventSource as the page knows it: its graph, and the sums of its partitions' counts over time.

const SAMPLES_KEPT = 600;
const NO_COUNTS = { received: 0, passed: 0, dropped: {} };
// Drops that a working Sensor makes as a matter of course. Any other reason is a fault.
const INTENDED = new Set([
  "filtered", "duplicate", "unchanged", "no_hit", "no_match", "sampled_out", "throttled", "between_windows",
  "replaced", "matched", "cancelled", "expired", "reset", "nothing_held", "already_held", "no_values", "no_previous", "muted",
  "split_empty", "unread",
]);

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const isFault = (reason) => !INTENDED.has(reason);

function add(total, part) {
  for (const [name, value] of Object.entries(part)) {
    total[name] = typeof value === "number" ? (total[name] ?? 0) + value : add(total[name] ?? {}, value);
  }
  return total;
}

function entryCounts(line) {
  const counts = ({ sent, dropped }) => ({ received: sent + sum(Object.values(dropped)), passed: sent, dropped });
  return Object.fromEntries(line.status.entries.map((entry) => [`source/${line.status.name}/${entry.name}`, counts(entry)]));
}

export class Resource extends EventTarget {
  samples = [];

  constructor(name, namespace, nodes) {
    super();
    this.name = name;
    this.query = { resource: name, namespace };
    this.isSensor = name.startsWith("sensor/");
    this.nodes = new Map(nodes.map((node) => [node.id, node]));
  }

  /** Takes its lines of the overview, one for each partition. */
  update(lines) {
    this.lines = lines;
    this.counts = lines.reduce((total, line) => add(total, line.counts ?? entryCounts(line)), {});
    const sample = { time: Date.parse(lines[0].time) / 1000, counts: this.counts };
    this.samples = [...this.samples.slice(1 - SAMPLES_KEPT), sample];
    this.dispatchEvent(new Event("update"));
  }

  /** Calls `show` now and after every update. */
  watch(signal, show) {
    this.addEventListener("update", show, { signal });
    show();
  }

  total(field) {
    return sum(this.lines.map((line) => line.status[field]));
  }

  of(id, counts = this.counts) {
    const node = this.nodes.get(id);
    if (node?.kind === "published") {
      const made = sum(node.inputs.map((input) => this.published(node, input, counts)));
      return { ...NO_COUNTS, received: made, passed: made };
    }
    const own = counts[id] ?? NO_COUNTS;
    if (!("succeeded" in own)) return own;
    return { received: own.succeeded + own.givenUp, passed: own.succeeded, dropped: {}, ...own };
  }

  dropped(id, counts = this.counts) {
    return sum(Object.values(this.of(id, counts).dropped));
  }

  /** The counts of a trigger's or a dead letter's attempts. */
  delivery(id, counts = this.counts) {
    return counts[id.replace(/^trigger\//, "action/")] ?? { pending: 0, succeeded: 0, failedAttempts: 0, givenUp: 0 };
  }

  /** How many of a published event one trigger has made. A result is published after a failure too. */
  published(node, input, counts = this.counts) {
    const { succeeded, givenUp } = this.delivery(input, counts);
    return succeeded + (node.results.includes(input) ? givenUp : 0);
  }

  ofKind(...kinds) {
    return [...this.nodes.values()].filter((node) => kinds.includes(node.kind));
  }

  /** Times, and how fast `count(counts)` grew. A restart, which sets counts back, leaves a gap. */
  rates(...counters) {
    const pairs = this.samples.slice(1).map((sample, index) => [this.samples[index], sample]);
    const rate = (count, [before, after]) => {
      const grown = count(after.counts) - count(before.counts);
      return grown < 0 || after.time <= before.time ? null : grown / (after.time - before.time);
    };
    return [pairs.map(([, after]) => after.time), ...counters.map((count) => pairs.map((pair) => rate(count, pair)))];
  }
}
