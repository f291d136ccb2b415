// The graph. Cytoscape lays it out, draws connectors, and pans and zooms; each shape is a link laid over it.

import cytoscape from "./vendor/cytoscape.min.js";
import dagre from "./vendor/cytoscape-dagre.min.js";
import { $, colour, el, fill, number, pill, short } from "./dom.js";
import { minimap } from "./minimap.js";
import { isFault, sum } from "./model.js";
import { go, link, route } from "./route.js";

cytoscape.use(dagre);

const CARD = { width: 208, height: 54 };
const LAYOUT = { name: "dagre", rankSep: 44, nodeSep: 34, fit: false, useDagreEdgeControlPoints: true };
const MARGIN = 28;
const SMALLEST_READABLE_ZOOM = 0.7;
const PAN_STEP = 60;
const ZOOM_STEP = 1.25;

const style = () => [
  { selector: "node", style: { ...CARD, shape: "round-rectangle", "background-opacity": 0, "overlay-opacity": 0 } },
  {
    selector: "edge",
    style: {
      width: 1.5, events: "no", "curve-style": "bezier", "line-color": colour("edge"),
      "source-endpoint": "0 50%", "target-endpoint": "0 -50%",
      "target-arrow-shape": "triangle", "target-arrow-color": colour("edge"), "arrow-scale": 0.8,
      label: "data(label)", color: colour("muted"), "font-size": 12, "font-family": getComputedStyle(document.body).fontFamily,
      "text-background-color": colour("page"), "text-background-opacity": 1, "text-background-padding": 2,
    },
  },
  {
    selector: "edge.long",
    style: {
      "curve-style": "round-segments", "segment-radii": 24, "edge-distances": "intersection",
      "segment-weights": (edge) => edge.scratch("controlPointWeights"),
      "segment-distances": (edge) => edge.scratch("controlPointDistances"),
    },
  },
  {
    selector: "edge.flowing",
    style: { "line-color": colour("accent"), "target-arrow-color": colour("accent"), color: colour("text") },
  },
  { selector: "edge.dead-letter", style: { "line-style": "dashed", "line-color": colour("bad"), "target-arrow-color": colour("bad") } },
];

function elements(resource) {
  const nodes = [...resource.nodes.values()];
  // What reads a rule is drawn from the rule's last step.
  const end = (id, reader) => (reader.kind === "step" ? id : (nodes.findLast((node) => `rule/${node.rule}` === id)?.id ?? id));
  const edge = (node, input) => ({ data: { source: end(input, node), target: node.id, input, label: "" }, classes: node.kind });
  return [...nodes.map(({ id }) => ({ data: { id } })), ...nodes.flatMap((node) => node.inputs.map((input) => edge(node, input)))];
}

/** What dagre finds depends on the order of the connectors, so it is given two, and the tidier result stays. */
function layOut(cy) {
  const gap = (edge, axis) => Math.abs(edge.target().position(axis) - edge.source().position(axis));
  const arrange = (edges) => {
    cy.nodes().union(edges).layout(LAYOUT).run();
    return sum(edges.map((edge) => gap(edge, "x")));
  };
  const inOrder = cy.edges().toArray();
  if (arrange(inOrder) < arrange(inOrder.toReversed())) arrange(inOrder);
  cy.edges().filter((edge) => gap(edge, "y") > 1.5 * (CARD.height + LAYOUT.rankSep)).addClass("long");
}

function carried(resource, { input, target }) {
  const { kind } = resource.nodes.get(target);
  if (kind === "published") return resource.published(resource.nodes.get(target), input);
  if (kind === "dead-letter") return resource.delivery(input).givenUp;
  return kind === "step" ? resource.of(target).received : resource.of(input).passed;
}

function badges(resource, node) {
  const faults = sum(Object.entries(resource.of(node.id).dropped).map(([reason, count]) => (isFault(reason) ? count : 0)));
  const intended = resource.dropped(node.id) - faults;
  const skipped = sum(Object.values(resource.of(node.id).skipped ?? {}));
  const acts = node.kind === "trigger" || node.kind === "dead-letter";
  const { succeeded = 0, pending = 0, givenUp = 0 } = acts ? resource.delivery(node.id) : {};
  return [
    !resource.isSensor && pill("plain", `${short(resource.of(node.id).passed)} sent`),
    intended > 0 && pill("warn", `${short(intended)} dropped`),
    faults > 0 && pill("bad", `${short(faults)} in error`),
    skipped > 0 && pill("bad", `${short(skipped)} values skipped`),
    pending > 0 && pill("plain", `${short(pending)} pending`),
    givenUp > 0 && pill("bad", `${short(givenUp)} failed`),
    succeeded > 0 && pill("good", `${short(succeeded)} done`),
  ];
}

function card(node, position) {
  const parts = [el("strong.name", node.label), el("span.name.muted", node.caption), el("span.badges")];
  const element = link(`a.card.${node.kind}`, { node: node.id }, parts);
  const box = { ...CARD, left: position.x - CARD.width / 2, top: position.y - CARD.height / 2 };
  for (const [name, pixels] of Object.entries(box)) element.style[name] = `${pixels}px`;
  return element;
}

function steer(cy, signal) {
  const zoomBy = (factor) => cy.zoom({ level: cy.zoom() * factor, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });
  const moves = new Map(Object.entries({
    "+": () => zoomBy(ZOOM_STEP),
    "=": () => zoomBy(ZOOM_STEP),
    "-": () => zoomBy(1 / ZOOM_STEP),
    0: () => fit(cy, 0),
    ArrowLeft: () => cy.panBy({ x: PAN_STEP, y: 0 }),
    ArrowRight: () => cy.panBy({ x: -PAN_STEP, y: 0 }),
    ArrowUp: () => cy.panBy({ x: 0, y: PAN_STEP }),
    ArrowDown: () => cy.panBy({ x: 0, y: -PAN_STEP }),
  }));
  const pressed = (event) => {
    if (!moves.has(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    moves.get(event.key)();
  };
  $("graph").addEventListener("keydown", pressed, { signal });
  $("zoom").addEventListener("click", (event) => moves.get(event.target.dataset.key)?.(), { signal });
}

/** As much of the graph as fits at no less than `smallest`, from its top. */
function fit(cy, smallest) {
  cy.fit(undefined, MARGIN);
  cy.zoom(Math.min(1, Math.max(smallest, cy.zoom())));
  cy.center();
  cy.panBy({ x: 0, y: Math.max(0, MARGIN - cy.nodes().renderedBoundingBox().y1) });
}

/** Draws the resource until the signal. Gives a function that brings a node into view. */
export function showCanvas(resource, signal) {
  const cy = cytoscape({
    container: $("canvas"), elements: elements(resource), style: style(),
    minZoom: 0.05, maxZoom: 2.5, autoungrabify: true, autounselectify: true, boxSelectionEnabled: false,
  });
  layOut(cy);
  const cards = new Map(cy.nodes().map((shape) => [shape.id(), card(resource.nodes.get(shape.id()), shape.position())]));
  $("cards").replaceChildren(...cards.values());

  const reveal = (id) => {
    const shape = cy.resize().getElementById(id);
    if (shape.empty()) return;
    const [box, view] = [shape.boundingBox(), cy.extent()];
    if (box.x1 < view.x1 || box.x2 > view.x2 || box.y1 < view.y1 || box.y2 > view.y2) cy.center(shape);
  };
  cards.forEach((element, id) => element.addEventListener("focus", () => reveal(id)));
  const drawMinimap = minimap(cy, resource, signal);
  cy.on("viewport resize", () => {
    $("cards").style.transform = `translate(${cy.pan().x}px, ${cy.pan().y}px) scale(${cy.zoom()})`;
    drawMinimap();
  });
  cy.on("tap", "node", (event) => go({ node: event.target.id() }));
  cy.on("mouseover mouseout", "node", (event) => ($("canvas").style.cursor = event.type === "mouseover" ? "pointer" : ""));
  steer(cy, signal);

  // The canvas has no size while another tab is in front of it.
  let isFitted = false;
  const sized = new ResizeObserver(([{ contentRect }]) => {
    cy.resize();
    if (isFitted || !contentRect.width) return;
    isFitted = true;
    fit(cy, SMALLEST_READABLE_ZOOM);
    reveal(route().node);
  });
  sized.observe($("canvas"));
  document.addEventListener("theme", () => cy.style(style()), { signal });
  document.addEventListener("theme", drawMinimap, { signal });
  signal.addEventListener("abort", () => {
    sized.disconnect();
    cy.destroy();
  });

  resource.watch(signal, () => {
    cy.batch(() => cy.edges().forEach((edge) => {
      const label = number(carried(resource, edge.data()));
      edge.toggleClass("flowing", edge.data("label") !== "" && edge.data("label") !== label).data("label", label);
    }));
    cards.forEach((element, id) => fill(element.lastChild, badges(resource, resource.nodes.get(id))));
  });
  return reveal;
}
