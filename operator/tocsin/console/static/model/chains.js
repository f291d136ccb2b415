// Which Sensors read what others publish, as a graph that the canvas can draw.

import { Graph } from "./graph.js";

const idOf = ({ query }) => `${query.namespace}/${query.resource}`;

/** Of summaries from health.js: a link for each event that one Sensor publishes and another reads. */
export function linksAmong(summaries) {
  const makers = new Map(summaries.flatMap((each) => each.publishes.map((event) => [`${each.query.namespace} ${event}`, each])));
  return summaries.flatMap((reader) => reader.reads.flatMap((event) => {
    const maker = makers.get(`${reader.query.namespace} ${event}`);
    return maker ? [{ maker, reader, event: event.slice(event.indexOf("/") + 1) }] : [];
  }));
}

export class Chains extends Graph {
  constructor(links) {
    const sensors = new Set(links.flatMap(({ maker, reader }) => [maker, reader]));
    super([...sensors].map((each) => ({ id: idOf(each), kind: "sensor", label: each.name, caption: each.query.namespace, inputs: [], to: each.query })));
    this.connectors = links.map(({ maker, reader, event }) => ({ from: idOf(maker), to: idOf(reader), kind: "flow", label: event }));
  }

  update(summaries) {
    this.setCounts(Object.fromEntries(summaries.map((each) => [idOf(each), each])));
  }

  fault({ id }) {
    return this.counts[id]?.messages.find(([tone]) => tone === "bad")?.[1];
  }

  marks({ id }) {
    const total = (field) => this.counts[id]?.total(field) ?? 0;
    return [["bad", total("failed"), "failed"], ["plain", total("pending"), "pending"], ["good", total("fired"), "fired"]];
  }
}
