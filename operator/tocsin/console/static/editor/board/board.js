// The canvas of a draft, with a plus on each connector, tools on each shape, and a trial's counts.

import { canvas } from "../../canvas/canvas.js";
import { el } from "../../core/dom.js";
import { go, route } from "../../core/route.js";
import { idsOf, kindOf, nameOf, ownerOf, pathOf, readersOf, stepsOf } from "../model/shapes.js";
import { Sketch, nodesOf } from "../model/sketch.js";
import { move, moveStep, remove } from "../model/wiring.js";
import { iconButton } from "../parts.js";
import { draggable } from "./dragging.js";
import { addMenu, connectMenu, connectTo, possibleReaders } from "./menus.js";

const MANY_SHAPES = 30;
const PAUSE_MS = 500;

/** Whether a dependency's or rule's events leave from this shape. */
function isOutput(value, id) {
  const steps = kindOf(id) === "dependency" ? 0 : stepsOf(value, id).length;
  return ["dependency", "rule", "step"].includes(kindOf(id)) && id === (steps ? `${ownerOf(id)}/${steps - 1}` : ownerOf(id));
}

function plus(editor, place, label) {
  const element = iconButton("plus", label, () => addMenu(editor, element, place), { class: "icon plus" });
  return element;
}

/** They are for the pointer. The keyboard has keys for the same, and the form has buttons. */
function tools(editor, { id, label }) {
  const { draft, apply } = editor;
  const tool = (icon, words, onclick) => iconButton(icon, words, onclick, { tabindex: -1 });
  const places = () => idsOf(draft.value, "rule").flatMap((rule) => [rule, ...stepsOf(draft.value, rule).map((_, index) => `${rule}/${index}`)]);
  const grip = kindOf(id) === "step" && draggable(
    tool("grip", `Drag ${label} to another place`, () => go({ node: id })),
    () => places().filter((each) => each !== id), (onto) => apply(moveStep(draft.value, id, onto), "shape"),
  );
  const port = isOutput(draft.value, id) && draggable(
    tool("link", `Connect ${nameOf(draft.value, id)}: drag to a rule or trigger`, () => connectMenu(editor, port, id)),
    () => possibleReaders(draft.value, id), (reader, shape) => connectTo(editor, shape, id, reader),
  );
  const isLoose = port && !readersOf(draft.value, nameOf(draft.value, id)).length;
  return [
    el("div.tools", grip, port, tool("close", `Remove ${label}`, () => apply(remove(draft.value, id), "shape"))),
    isLoose && plus(editor, { from: id }, `Add after ${label}`),
  ];
}

function pressed(editor, event) {
  const { draft, apply } = editor;
  const shape = event.target.closest(".shape");
  const id = shape?.dataset.node;
  if (!id || !pathOf(id).length || event.ctrlKey || event.metaKey) return;
  const by = event.altKey && { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
  if (by) apply(move(draft.value, id, by), "shape");
  else if (["Delete", "Backspace"].includes(event.key)) apply(remove(draft.value, id), "shape");
  else if (event.key === "c" && ["dependency", "rule", "step"].includes(kindOf(id))) connectMenu(editor, shape, id);
  else if (event.key === "Enter" && event.target.matches(".card")) apply({ value: draft.value, id }, "form");
  else return;
  event.preventDefault();
}

/** Gives the `element`, `focusOn(id)`, and `holderOf(fault)`. */
export function board(editor, signal) {
  const { draft, forms, trial } = editor;
  let [sketch, drawn, pause] = [new Sketch([]), "", null];
  const between = ({ from, to }) => `Add between ${sketch.nodes.get(from).label} and ${sketch.nodes.get(to).label}`;
  // After a trigger, what is added reads what that trigger does.
  const placeOf = ({ from, to }) => (["trigger", "dead-letter"].includes(kindOf(from)) ? { from: sketch.nodes.get(from.replace("dead-letter", "trigger")).inputs[0] } : { from, to });
  const { element, draw } = canvas(signal, {
    onShape: (node) => pathOf(node.id).length > 0 && tools(editor, node),
    onConnector: (connector) => plus(editor, connector.kind === "consult" ? { from: connector.from } : placeOf(connector), between(connector)),
  });
  const focusOn = (id) => (element.querySelector(`[data-node="${CSS.escape(id)}"] .card`) ?? element).focus({ preventScroll: true });

  function refreshAfterPause() {
    clearTimeout(pause);
    pause = setTimeout(() => {
      pause = null;
      if (!signal.aborted) refresh();
    }, PAUSE_MS);
  }

  /** Laying out a large graph takes longer than a key press, so that waits for a pause in typing. */
  function refresh({ detail: typedIn } = {}) {
    const nodes = nodesOf(draft.value, forms);
    const outline = JSON.stringify(nodes, (name, part) => (name === "caption" ? undefined : part));
    if (outline === drawn) {
      for (const { id, caption } of nodes) sketch.nodes.get(id).caption = caption;
    } else if (nodes.length > MANY_SHAPES && (typedIn || pause)) {
      return typedIn && refreshAfterPause();
    } else {
      const focused = element.contains(document.activeElement) && (document.activeElement.closest(".shape")?.dataset.node ?? route().node ?? "");
      [sketch, drawn] = [new Sketch(nodes), outline];
      draw(sketch);
      if (focused !== false) focusOn(focused);
    }
    const summary = trial.summaryFor(draft.value);
    element.classList.toggle("untried", !summary);
    element.classList.toggle("outdated", Boolean(summary) && trial.isOutdated);
    element.inert = !draft.isReadable;
    sketch.update(draft.value, draft.faults, summary);
  }
  for (const name of ["value", "check"]) draft.addEventListener(name, refresh, { signal });
  trial.addEventListener("result", refresh, { signal });
  element.addEventListener("keydown", (event) => pressed(editor, event));
  element.classList.add("board");
  refresh();
  return { element, focusOn, holderOf: (fault) => sketch.holderOf(fault) };
}
