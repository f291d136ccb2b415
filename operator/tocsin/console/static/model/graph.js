// Nodes, as routes/graph.py gives them, with counts by node. It need not be running: a draft with a trial's counts is one too.

import { sum } from "../core/json.js";
import { isFault } from "./reasons.js";

const NO_COUNTS = { received: 0, passed: 0, dropped: {} };
const NO_DELIVERY = { pending: 0, succeeded: 0, failedAttempts: 0, givenUp: 0 };

export const acts = (node) => node.kind === "trigger" || node.kind === "dead-letter";

export class Graph extends EventTarget {
  counts = {};

  constructor(nodes) {
    super();
    this.nodes = new Map(nodes.map((node) => [node.id, node]));
    this.connectors = nodes.flatMap((node) => [
      ...node.inputs.map((input) => ({ from: this.#end(input, node), to: node.id, input, kind: node.kind === "dead-letter" ? "failure" : "flow" })),
      ...Object.entries(node.consults ?? {}).map(([input, label]) => ({ from: this.#end(input), to: node.id, input, kind: "consult", label })),
    ]).filter(({ from, to }) => from !== to && this.nodes.has(from));
  }

  /** What reads a rule is drawn from the rule's last step. */
  #end(id, reader) {
    return reader?.kind === "step" ? id : this.withSteps(id).at(-1);
  }

  /** A rule's ID and those of its steps. Any other node has only its own. */
  withSteps(id) {
    return [id, ...this.ofKind("step").filter((step) => `rule/${step.rule}` === id).map((step) => step.id)];
  }

  ofKind(...kinds) {
    return [...this.nodes.values()].filter((node) => kinds.includes(node.kind));
  }

  setCounts(counts) {
    this.counts = counts;
    this.dispatchEvent(new Event("update"));
  }

  /** Calls `show` now and after every update. */
  watch(signal, show) {
    this.addEventListener("update", show, { signal });
    show();
  }

  of(id, counts = this.counts) {
    const node = this.nodes.get(id);
    if (node?.kind === "published") {
      const made = sum(node.inputs.map((input) => this.#published(node, input, counts)));
      return { ...NO_COUNTS, received: made, passed: made };
    }
    const own = counts[id] ?? NO_COUNTS;
    if (!("succeeded" in own)) return own;
    return { received: own.succeeded + own.givenUp, passed: own.succeeded, dropped: {}, ...own };
  }

  dropped(ids, counts = this.counts) {
    return sum(ids.flatMap((id) => Object.values(this.of(id, counts).dropped)));
  }

  /** The counts of a trigger's or a dead letter's attempts. */
  delivery(id, counts = this.counts) {
    return { ...NO_DELIVERY, ...counts[id.replace(/^trigger\//, "action/")] };
  }

  /** How many of a published event one trigger has made. A result is published after a failure too. */
  #published(node, input, counts = this.counts) {
    const { succeeded, givenUp } = this.delivery(input, counts);
    return succeeded + (node.results.includes(input) ? givenUp : 0);
  }

  /** How many events have gone along a connector. */
  carried({ input, to }) {
    const node = this.nodes.get(to);
    if (node.kind === "published") return this.#published(node, input);
    if (node.kind === "dead-letter") return this.delivery(input).givenUp;
    return node.kind === "step" ? this.of(to).received : this.of(input).passed;
  }

  /** What is wrong with the node itself, if anything. */
  fault(node) {
    return node.fault;
  }

  /** What its shape shows, worst first, as [tone, count, words]. */
  marks(node) {
    const { dropped, skipped = {} } = this.of(node.id);
    const faults = sum(Object.entries(dropped).map(([reason, count]) => (isFault(reason) ? count : 0)));
    const { succeeded, pending } = acts(node) ? this.delivery(node.id) : NO_DELIVERY;
    return [
      ["bad", faults, "in error"], ["bad", sum(Object.values(skipped)), "skipped"], ["plain", pending, "pending"],
      ["good", succeeded, "done"], ["warn", this.dropped([node.id]) - faults, "dropped"],
    ];
  }
}
