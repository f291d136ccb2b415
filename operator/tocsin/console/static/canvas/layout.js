// Where shapes and connectors go. Dagre places the shapes, and each connector's label gets a place of its own.

import dagre from "../vendor/dagre.min.js";
import { sum } from "../core/json.js";

export const SHAPE = { width: 216, height: 62 };
const LABEL = { height: 18, width: 72, ofLetter: 7 };
const GAPS = { ranksep: 28, nodesep: 28, edgesep: 12 };
const PORT_GAP = 22;
// A connector that goes far sideways gets more height, up to a limit, or it would lie flat against the shapes.
const SLOPE = { from: 150, ratio: 1 / 12, most: 60 };

function arrange(nodes, connectors) {
  const graph = new dagre.graphlib.Graph({ multigraph: true }).setGraph({ ...GAPS });
  for (const { id } of nodes) graph.setNode(id, { ...SHAPE });
  const edges = connectors.map((connector, index) => {
    const width = Math.max(LABEL.width, (connector.label?.length ?? 0) * LABEL.ofLetter + 16);
    const edge = { width, height: LABEL.height, labelpos: "c", weight: connector.kind === "consult" ? 1 : 4 };
    graph.setEdge(connector.from, connector.to, edge, String(index));
    return edge;
  });
  dagre.layout(graph);
  const places = new Map(nodes.map(({ id }) => [id, graph.node(id)]));
  const routes = connectors.map((connector, index) => {
    const { points, y, width } = edges[index];
    const between = points.slice(1, -1).map((point) => ({ ...point, width: point.y === y ? width : 0 }));
    return { connector, label: between.find((point) => point.y === y), points: [{ ...places.get(connector.from) }, ...between, { ...places.get(connector.to) }] };
  });
  const sprawl = sum(connectors.map(({ from, to }) => Math.abs(places.get(from).x - places.get(to).x)));
  return { width: nodes.length ? graph.graph().width : 0, places, routes, sprawl };
}

/** Connectors meet a shape side by side, in the order of where they are heading. */
function attach(routes) {
  const ends = routes.flatMap(({ connector, points }) => [
    { id: connector.from, point: points[0], next: points[2] }, { id: connector.to, point: points.at(-1), next: points.at(-3) },
  ]).map((end) => ({ ...end, side: Math.sign(end.next.y - end.point.y), heading: end.next.x }));
  for (const group of Map.groupBy(ends, ({ id, side }) => `${side} ${id}`).values()) {
    const gap = Math.min(PORT_GAP, (SHAPE.width - 2 * PORT_GAP) / group.length);
    group.sort((a, b) => a.heading - b.heading).forEach(({ point }, place) => {
      point.x += (place - (group.length - 1) / 2) * gap;
    });
  }
}

/** Moves labels as little as will keep each one's width clear of the next. */
function spread(points) {
  const runs = [];
  for (const point of points.toSorted((a, b) => a.x - b.x)) {
    let run = { points: [point], x: point.x, width: point.width };
    while (runs.length && runs.at(-1).x + runs.at(-1).width / 2 > run.x - run.width / 2) {
      const joined = [...runs.pop().points, ...run.points];
      run = { points: joined, x: sum(joined.map(({ x }) => x)) / joined.length, width: sum(joined.map(({ width }) => width)) };
    }
    runs.push(run);
  }
  for (const run of runs) {
    let left = run.x - run.width / 2;
    for (const point of run.points) [point.x, left] = [left + point.width / 2, left + point.width];
  }
}

/** Every other point is between two rows of shapes, where it is free to lie on the way from the one to the next.
 *  Gives a function from a y to where it is once the rows have been moved apart. */
function straighten(routes) {
  const free = routes.flatMap(({ points }) => points.flatMap((point, index) => {
    if (index % 2 === 0) return [];
    const [before, after] = [points[index - 1], points[index + 1]];
    return Object.assign(point, { x: (before.x + after.x) / 2, across: after.x - before.x });
  }));
  const rows = Map.groupBy(free, ({ y }) => y);
  rows.forEach((points) => spread(points.filter(({ width }) => width)));
  const extra = (points) => Math.min(SLOPE.most, Math.max(0, ...points.map(({ across }) => (Math.abs(across) - SLOPE.from) * SLOPE.ratio)));
  const extras = [...rows].map(([y, points]) => [y, extra(points)]);
  return (y) => y + sum(extras.map(([row, more]) => more * (1 + Math.sign(y - row)) / 2));
}

/** Upright where it meets or passes a row of shapes, and through its free point between two rows. */
function paths(points) {
  const down = Math.sign(points.at(-1).y - points[0].y);
  const edge = ({ x, y }, side) => ({ x, y: y + side * down * SHAPE.height / 2 });
  let line = "";
  for (let index = 1; index < points.length; index += 2) {
    const [from, middle, to] = [edge(points[index - 1], 1), points[index], edge(points[index + 1], -1)];
    const [across, rise] = [(to.x - from.x) / 4, (to.y - from.y) / 3];
    line += `${line ? "L" : "M"}${from.x},${from.y}C${from.x},${from.y + rise} ${middle.x - across},${middle.y - rise / 4} ${middle.x},${middle.y}`;
    line += `C${middle.x + across},${middle.y + rise / 4} ${to.x},${to.y - 1.3 * rise} ${to.x},${to.y - 4 * down}`;
  }
  const tip = edge(points.at(-1), -1);
  return { line, head: `M${tip.x},${tip.y}l-4,${-7 * down}h8z` };
}

/** Gives the whole's `size`, the centre of each node in `places`, and `routes` with SVG paths and the label's centre. */
export function layOut(nodes, connectors) {
  // What dagre finds depends on the order of the connectors, so it is given two, and the tidier result stays.
  const [inOrder, reversed] = [arrange(nodes, connectors), arrange(nodes, connectors.toReversed())];
  const { width, places, routes } = reversed.sprawl < inOrder.sprawl ? reversed : inOrder;
  attach(routes);
  const lower = straighten(routes);
  for (const point of [...places.values(), ...routes.flatMap(({ points }) => points)]) point.y = lower(point.y);
  const height = Math.max(0, ...[...places.values()].map(({ y }) => y + SHAPE.height / 2));
  return { size: { width, height }, places, routes: routes.map((route) => ({ ...route, ...paths(route.points) })) };
}
