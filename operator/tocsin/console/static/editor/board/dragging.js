// Dragging a handle onto a shape, with a line that follows the pointer.

import { el } from "../../core/dom.js";

const DRAG_PIXELS = 5;

/** `targets()` gives the IDs that it may be dropped on, and `dropped(id, element)` is told of a drop. A mere click stays one. */
export function draggable(handle, targets, dropped) {
  let hasDragged = false;
  handle.addEventListener("click", (event) => hasDragged && event.detail && event.stopImmediatePropagation(), { capture: true });
  handle.addEventListener("pointerdown", (down) => {
    const [frame, ended, line] = [handle.closest(".canvas"), new AbortController(), el("path")];
    const [overlay, { signal }] = [el("svg.dragging", line), ended];
    const shapes = [...frame.querySelectorAll(".shape")].filter((shape) => targets().includes(shape.dataset.node));
    const under = ({ clientX, clientY }) => shapes.find((shape) => document.elementsFromPoint(clientX, clientY).includes(shape));
    const end = () => {
      ended.abort();
      overlay.remove();
      frame.classList.remove("dropping");
      for (const shape of shapes) shape.classList.remove("target", "over");
    };
    hasDragged = false;
    handle.setPointerCapture(down.pointerId);
    handle.addEventListener("pointermove", (event) => {
      hasDragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > DRAG_PIXELS;
      if (!hasDragged) return;
      if (!overlay.isConnected) document.body.append(overlay);
      frame.classList.add("dropping");
      line.setAttribute("d", `M${down.clientX},${down.clientY}L${event.clientX},${event.clientY}`);
      const over = under(event);
      for (const shape of shapes) {
        shape.classList.add("target");
        shape.classList.toggle("over", shape === over);
      }
    }, { signal });
    handle.addEventListener("pointerup", (event) => {
      const shape = hasDragged && under(event);
      end();
      if (shape) dropped(shape.dataset.node, shape);
    }, { signal });
    handle.addEventListener("lostpointercapture", end, { signal });
    addEventListener("keydown", (event) => event.key === "Escape" && end(), { signal });
  });
  return handle;
}
