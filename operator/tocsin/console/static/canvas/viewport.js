// Panning and zooming, by mouse, touch and keyboard. A drag may start anywhere, on a shape too.

const MARGIN = 24;
const ZOOM = { least: 0.05, most: 2.5, step: 1.25 };
const PAN_STEP = 60;
const DRAG_PIXELS = 4;

export class Viewport extends EventTarget {
  x = 0;
  y = 0;
  zoom = 1;
  /** Of what is drawn. */
  size = { width: 0, height: 0 };

  constructor(frame, stage, signal) {
    super();
    [this.frame, this.stage] = [frame, stage];
    this.#followPointers(signal);
    frame.addEventListener("wheel", (event) => this.#wheeled(event), { signal, passive: false });
    document.addEventListener("keydown", (event) => this.#pressed(event), { signal });
  }

  /** The part of the stage that is in view. */
  get extent() {
    const { x, y, zoom, frame } = this;
    return { x: -x / zoom, y: -y / zoom, width: frame.clientWidth / zoom, height: frame.clientHeight / zoom };
  }

  panBy(x, y) {
    this.x += x;
    this.y += y;
    this.stage.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.zoom})`;
    this.dispatchEvent(new Event("move"));
  }

  zoomBy(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const before = this.zoom;
    this.zoom = Math.min(ZOOM.most, Math.max(ZOOM.least, before * factor));
    this.panBy((x - this.x) * (1 - this.zoom / before), (y - this.y) * (1 - this.zoom / before));
  }

  centreOn({ x, y }) {
    this.panBy(this.frame.clientWidth / 2 - x * this.zoom - this.x, this.frame.clientHeight / 2 - y * this.zoom - this.y);
  }

  /** As much as fits at no less than `smallest`, from the top. If it is too wide, `focus` is the x to put in the middle. */
  fit(smallest = ZOOM.least, focus = this.size.width / 2) {
    const { width, height } = this.size;
    const [across, down] = [(this.frame.clientWidth - 2 * MARGIN) / width, (this.frame.clientHeight - 2 * MARGIN) / height];
    this.zoom = Math.max(smallest, Math.min(1, across, down));
    const slack = Math.max(0, (width - (this.frame.clientWidth - 2 * MARGIN) / this.zoom) / 2);
    this.centreOn({ x: width / 2 + Math.max(-slack, Math.min(slack, focus - width / 2)), y: height / 2 });
    this.panBy(0, Math.max(0, MARGIN - this.y));
  }

  /** `box` has its centre as x and y. */
  reveal(box) {
    const view = this.extent;
    const isOut = (axis, length) => Math.abs(box[axis] - view[axis] - view[length] / 2) > (view[length] - box[length]) / 2;
    if (isOut("x", "width") || isOut("y", "height")) this.centreOn(box);
  }

  act(key) {
    const move = {
      "+": () => this.zoomBy(ZOOM.step), "=": () => this.zoomBy(ZOOM.step), "-": () => this.zoomBy(1 / ZOOM.step), 0: () => this.fit(),
      ArrowLeft: () => this.panBy(PAN_STEP, 0), ArrowRight: () => this.panBy(-PAN_STEP, 0),
      ArrowUp: () => this.panBy(0, PAN_STEP), ArrowDown: () => this.panBy(0, -PAN_STEP),
    }[key];
    move?.();
    return Boolean(move);
  }

  /** The keys are the canvas's while nothing else has the focus. */
  #pressed(event) {
    const isOurs = event.target === document.body || this.frame.contains(event.target) || event.target.matches("#tabs a");
    if (isOurs && !(event.ctrlKey || event.metaKey || event.altKey) && this.act(event.key)) event.preventDefault();
  }

  #within({ clientX, clientY }) {
    const { left, top } = this.frame.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  #wheeled(event) {
    event.preventDefault();
    const { x, y } = this.#within(event);
    if (event.ctrlKey || event.metaKey) this.zoomBy(2 ** (-Math.max(-25, Math.min(25, event.deltaY)) / 80), x, y);
    else this.panBy(-event.deltaX, -event.deltaY);
  }

  #followPointers(signal) {
    const pointers = new Map();
    const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    let hasDragged = false;
    const down = (event) => {
      if (event.button || event.target.closest("button, .minimap")) return;
      if (!pointers.size) hasDragged = false;
      pointers.set(event.pointerId, this.#within(event));
    };
    const moved = (event) => {
      const [before, now] = [pointers.get(event.pointerId), this.#within(event)];
      if (!before || (!hasDragged && apart(before, now) < DRAG_PIXELS)) return;
      hasDragged = true;
      pointers.set(event.pointerId, now);
      const other = [...pointers.values()].find((each) => each !== now);
      if (other) this.zoomBy(apart(now, other) / (apart(before, other) || 1), other.x, other.y);
      else this.panBy(now.x - before.x, now.y - before.y);
    };
    this.frame.addEventListener("pointerdown", down, { signal });
    addEventListener("pointermove", moved, { signal });
    for (const name of ["pointerup", "pointercancel"]) addEventListener(name, (event) => pointers.delete(event.pointerId), { signal });
    // The end of a drag is no click on the shape where it began. A click by keyboard has no `detail`.
    this.frame.addEventListener("click", (event) => hasDragged && event.detail && event.preventDefault(), { signal, capture: true });
    this.frame.addEventListener("dragstart", (event) => event.preventDefault(), { signal });
  }
}
