// One running Sensor or EventSource: its graph, its status, and the sums of its partitions' counts over time.

import { sum } from "../core/json.js";
import { Graph } from "./graph.js";

const SAMPLES_KEPT = 600;

function add(total, part) {
  for (const [name, value] of Object.entries(part)) {
    total[name] = typeof value === "number" ? (total[name] ?? 0) + value : add(total[name] ?? {}, value);
  }
  return total;
}

const byEntry = ({ status }, value) => Object.fromEntries(status.entries.map((entry) => [`source/${status.name}/${entry.name}`, value(entry)]));
const entryCounts = ({ sent, dropped }) => ({ received: sent + sum(Object.values(dropped)), passed: sent, dropped });

export class Resource extends Graph {
  samples = [];
  /** By trigger, how many failed firings are kept. Unlike the counts, they outlast a restart. */
  kept = new Map();

  constructor({ resource, namespace, nodes }) {
    super(nodes);
    this.name = resource;
    this.query = { resource, namespace };
    this.isSensor = resource.startsWith("sensor/");
  }

  /** Takes its lines of the overview, one for each partition, and by node what is wrong with sources in other pods. */
  update(lines, faultsElsewhere = {}) {
    [this.lines, this.faultsElsewhere] = [lines, faultsElsewhere];
    this.mayAct = !lines.some((line) => line.mayAct === false);
    this.isLed = !this.isSensor || lines.some((line) => line.status.leader);
    const counts = lines.reduce((total, line) => add(total, line.counts ?? byEntry(line, entryCounts)), {});
    this.samples = [...this.samples.slice(1 - SAMPLES_KEPT), { time: Date.parse(lines[0].time) / 1000, counts }];
    this.setCounts(counts);
  }

  total(field) {
    return sum(this.lines.map((line) => line.status[field] ?? 0));
  }

  /** It differs whenever the kept firings may. A retry that fails again leaves their number as it was. */
  get failuresMark() {
    const givenUp = this.ofKind("trigger", "dead-letter").map((node) => this.delivery(node.id).givenUp);
    return [this.lines[0].edition, this.total("failed"), ...givenUp].join();
  }

  /** The same for all firings. */
  get firingsMark() {
    return [this.failuresMark, this.total("fired"), this.total("pending")].join();
  }

  fault(node) {
    const failing = this.lines[0].failingSources ?? byEntry(this.lines[0], (entry) => entry.state === "failing" && entry.error);
    return failing[node.id] ? `it cannot listen: ${failing[node.id]}` : (super.fault(node) ?? this.faultsElsewhere[node.id]);
  }

  marks(node) {
    const kept = node.kind === "trigger" ? (this.kept.get(node.label) ?? 0) : 0;
    return [["bad", kept, "failed"], ["plain", this.isSensor ? 0 : this.of(node.id).passed, "sent"], ...super.marks(node)];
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
