// The whole graph in small, shown while some of it is out of view. Pressing or dragging on it moves the view.

import { el } from "../core/dom.js";

export function minimap(viewport, nodes, places, signal) {
  const { width, height } = viewport.size;
  const shapes = nodes.map(({ id, kind }) => {
    const box = places.get(id);
    return el(`rect.${kind}`, { x: box.x - box.width / 2, y: box.y - box.height / 2, width: box.width, height: box.height });
  });
  const inView = el("rect.in-view");
  const move = (event) => event.buttons && viewport.centreOn(new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse()));
  const map = el("svg.minimap", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true", onpointerdown: move, onpointermove: move }, shapes, inView);
  const follow = () => {
    const view = viewport.extent;
    for (const [name, value] of Object.entries(view)) inView.setAttribute(name, value);
    map.toggleAttribute("hidden", view.x <= 0 && view.y <= 0 && view.x + view.width >= width && view.y + view.height >= height);
  };
  viewport.addEventListener("move", follow, { signal });
  follow();
  return map;
}
