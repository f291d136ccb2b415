// A Graph, drawn: shapes are links, connectors are SVG, and their labels are elements that can hold more than a count.

import { button, el, fill, number, pill, put, sentence, short } from "../core/dom.js";
import { link, route } from "../core/route.js";
import { namer } from "../parts/names.js";
import { SHAPE, layOut } from "./layout.js";
import { minimap } from "./minimap.js";
import { Viewport } from "./viewport.js";

const SMALLEST_READABLE_ZOOM = 0.72;
const LONGEST_COUNT = 10_000_000;

function placed(element, { x, y }, size = {}) {
  for (const [name, pixels] of Object.entries({ left: x, top: y, ...size })) element.style[name] = `${pixels}px`;
  return element;
}

function shape(graph, node, name, place, extra) {
  const [caption, marks] = [el("span.name.caption"), el("span.marks")];
  const card = link(`a.card.${node.kind}`, node.to ?? { node: node.id }, el("strong", name), caption, marks);
  const refresh = () => {
    const fault = graph.fault(node);
    card.classList.toggle("faulty", Boolean(fault));
    card.title = [node.label, fault ? sentence(fault) : node.caption].join("\n");
    fill(caption, fault ? sentence(fault) : node.caption);
    const counts = graph.marks(node).map(([tone, count, words]) => count > 0 && pill(tone, `${short(count)} ${words}`));
    fill(marks, fault && pill("bad", "Fault"), counts);
  };
  return { element: placed(el("div.shape", { "data-node": node.id }, card, extra), place, SHAPE), refresh };
}

function wire(graph, { connector, line, head, label }, extra) {
  const path = el(`g.${connector.kind}`, el("path.line", { d: line }), el("path.head", { d: head }));
  const text = el("span", connector.label);
  const element = placed(el(`div.connector.${connector.kind}`, { "data-from": connector.from, "data-into": connector.to }, text, extra), label);
  const refresh = () => {
    if (connector.label) return;
    const count = graph.carried(connector);
    const [before, now] = [text.textContent, count < LONGEST_COUNT ? number(count) : short(count)];
    for (const part of [path, element]) part.classList.toggle("flowing", before !== "" && before !== now);
    fill(text, now);
  };
  return { path, element, refresh };
}

/** Gives the `element`, and `draw(graph)`, which may be called again with another graph and keeps the view unless told to `refit`.
 *  `onShape(node)` and `onConnector(connector)` may give elements to add to each, such as buttons. */
export function canvas(signal, { onShape, onConnector } = {}) {
  const [stage, corner] = [el("div.stage"), el("div")];
  const control = (text, key, label) => button(text, () => viewport.act(key), { "aria-label": label });
  const controls = el("div.zoom", control("+", "+", "Zoom in"), control("−", "-", "Zoom out"), control("Fit", "0"));
  const element = el("div.canvas", { tabindex: 0, role: "group", "aria-label": "Canvas. Arrow keys pan, plus and minus zoom, 0 fits." }, stage, controls, corner);
  const viewport = new Viewport(element, stage, signal);
  let [places, drawing, fitted] = [new Map(), new AbortController(), null];

  const reveal = (id) => places.has(id) && viewport.reveal(places.get(id));
  // It is fitted to each new size until somebody has moved it.
  const view = () => [viewport.x, viewport.y, viewport.zoom].join();
  function settle() {
    if (!element.clientWidth || !places.size) return;
    const isUntouched = fitted === null || fitted === view();
    if (isUntouched) viewport.fit(SMALLEST_READABLE_ZOOM, [...places.values()].reduce((a, b) => (b.y < a.y ? b : a)).x);
    else viewport.panBy(0, 0);
    reveal(route().node);
    if (isUntouched) fitted = view();
  }
  const sized = new ResizeObserver(settle);
  sized.observe(element);
  signal.addEventListener("abort", () => sized.disconnect());
  addEventListener("hashchange", () => reveal(route().node), { signal });
  stage.addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && reveal(target.closest(".shape")?.dataset.node));

  function draw(graph, { refit } = {}) {
    if (refit) fitted = null;
    drawing.abort();
    drawing = new AbortController();
    const life = AbortSignal.any([signal, drawing.signal]);
    const nodes = [...graph.nodes.values()];
    const layout = layOut(nodes, graph.connectors);
    [places, viewport.size] = [layout.places, layout.size];
    const name = namer(nodes.map((node) => node.label));
    const shapes = nodes.map((node) => shape(graph, node, name(node.label), places.get(node.id), onShape?.(node)));
    const wires = layout.routes.map((each) => wire(graph, each, onConnector?.(each.connector)));
    put(stage, el("svg.wires", wires.map(({ path }) => path)), [...shapes, ...wires].map((each) => each.element));
    put(corner, minimap(viewport, nodes, places, life));
    graph.watch(life, () => [...shapes, ...wires].forEach(({ refresh }) => refresh()));
    settle();
  }
  return { element, draw };
}
