// The whole graph in small, shown while some of it is out of view. Pressing or dragging on it moves the view.

import { $, colour } from "./dom.js";

const SIZE = { width: 160, height: 120 };
const MARGIN = 8;
const TONES = { join: "rule", step: "rule", "dead-letter": "bad", published: "source" };

/** Gives the function that draws it. */
export function minimap(cy, resource, signal) {
  const canvas = $("minimap");
  const whole = cy.nodes().boundingBox();
  const scale = Math.min((SIZE.width - 2 * MARGIN) / whole.w, (SIZE.height - 2 * MARGIN) / whole.h);
  const left = (SIZE.width - whole.w * scale) / 2 - whole.x1 * scale;
  const top = (SIZE.height - whole.h * scale) / 2 - whole.y1 * scale;
  const place = (box) => [left + box.x1 * scale, top + box.y1 * scale, box.w * scale, box.h * scale];

  function move(event) {
    if (!event.buttons) return;
    const [x, y] = [(event.offsetX - left) / scale, (event.offsetY - top) / scale];
    cy.pan({ x: cy.width() / 2 - x * cy.zoom(), y: cy.height() / 2 - y * cy.zoom() });
  }
  canvas.addEventListener("pointerdown", move, { signal });
  canvas.addEventListener("pointermove", move, { signal });

  return () => {
    const view = cy.extent();
    canvas.hidden = view.x1 <= whole.x1 && view.x2 >= whole.x2 && view.y1 <= whole.y1 && view.y2 >= whole.y2;
    if (canvas.hidden) return;
    canvas.width = SIZE.width * devicePixelRatio;
    canvas.height = SIZE.height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    for (const shape of cy.nodes()) {
      const { kind } = resource.nodes.get(shape.id());
      pen.fillStyle = colour(TONES[kind] ?? kind);
      pen.fillRect(...place(shape.boundingBox()));
    }
    pen.strokeStyle = colour("text");
    pen.strokeRect(...place(view));
  };
}
