// Saving a draft into its file. A dialog opens only when there is something to decide.

import { button, callout, el, put, sentence } from "../core/dom.js";
import { redirect } from "../core/route.js";
import { costsOf } from "./export.js";
import { at } from "./model/values.js";
import { openDialog } from "./parts.js";
import { keepToken, request } from "./requests.js";

const WATCH = { tries: 40, ms: 250 };

/** `make(close)` gives the dialog's content. Gives what `close` is called with, or undefined. */
function decide(title, make) {
  const { body, signal, close } = openDialog(title);
  return new Promise((resolve) => {
    signal.addEventListener("abort", () => resolve());
    put(body, make((answer) => {
      resolve(answer);
      close();
    }));
    body.querySelector("input, select, .primary")?.focus();
  });
}

const choices = (close, label, answer, ...more) => el("div.toolbar", label && button(label, () => close(answer()), { class: "primary" }), more, button("Cancel", () => close()));

/** The name comes first, since a long path is cut at its end. */
const nameFirst = (file) => file.replace(/^(.*)\/([^/]+)$/, "$2 in $1/");

function askForFile({ about, draft }) {
  const files = el("select", { "aria-label": "File" }, about.files.map((file) => new Option(nameFirst(file), file)));
  if (!draft.which.name && !files.length) throw new Error("there is no YAML file to add it to: export it instead");
  return decide("Save", (close) => [
    costsOf(draft), !draft.which.name && [el("p", "A new Sensor is added to the end of one of the files that Tocsin was given."), el("p", files)],
    choices(close, "Save", () => files.value),
  ]);
}

async function askForToken(problem) {
  const typed = el("input", { type: "text", "aria-label": "The address or its token", autocomplete: "off" });
  const token = await decide("Save", (close) => {
    typed.addEventListener("keydown", (event) => event.key === "Enter" && !event.preventDefault() && close(typed.value));
    return [el("p", `${sentence(problem)}. Paste that address here.`), el("p", typed), choices(close, "Save", () => typed.value)];
  });
  if (token) keepToken(token.trim().match(/token=([\w-]+)/)?.[1] ?? token.replace(/[^\w-]/g, ""));
  return Boolean(token);
}

/** Gives whether to save into the file as it now is. */
async function askAboutChange({ draft, signal }, problem) {
  const opened = await request("open", draft.which, signal);
  const isElsewhere = opened.text === draft.base.text;
  const advice = isElsewhere ? "The change is to something else in the file, or to a hidden value, and would be kept."
    : "This Sensor was changed. Export your draft, or start again from the file. Undo then brings your draft back, to save in its place.";
  const isAgreed = await decide("Not saved", (close) => [
    callout("bad", `${problem}.`), el("p", advice), choices(close, isElsewhere ? "Save into the file as it is now" : "Start again from the file", () => true),
  ]);
  if (isAgreed && isElsewhere) draft.base = opened;
  else if (isAgreed) draft.startAgain(opened);
  return isAgreed && isElsewhere;
}

/** Under a new name, it can be opened only once the file has been read again. */
async function reopen({ draft, signal }) {
  const which = { name: at(draft.value, ["metadata", "name"]), namespace: at(draft.value, ["metadata", "namespace"]) || "default" };
  for (let tries = 1; ; tries += 1) {
    const opened = await request("open", which, signal).catch((error) => (tries < WATCH.tries && error.status ? null : Promise.reject(error)));
    if (opened && which.name === draft.which.name && which.namespace === draft.which.namespace) return draft.startAgain(opened);
    if (opened) {
      draft.forget();
      return redirect({ resource: `sensor/${which.name}`, namespace: which.namespace, edit: "1" });
    }
    await new Promise((resolve) => setTimeout(resolve, WATCH.ms));
  }
}

/** Gives the file that was written, if one was. */
export async function save(editor) {
  const { draft, signal } = editor;
  try {
    await draft.settled();
    const file = !draft.errors.length && (!draft.which.name || draft.costs.length) ? await askForFile(editor) : "";
    while (file !== undefined) {
      try {
        const { text, base: { version } } = draft;
        const saved = await request("save", { ...draft.which, text, version, file }, signal);
        // What was typed meanwhile is a draft of the saved file.
        if (draft.text === text && !draft.isChecking) await reopen(editor);
        else draft.base = await request("open", draft.which, signal);
        return saved.file;
      } catch (error) {
        if (![403, 409].includes(error.status)) throw error;
        if (!await (error.status === 403 ? askForToken(error.message) : askAboutChange(editor, error.message))) return;
      }
    }
  } catch (error) {
    if (!signal.aborted) await decide("Not saved", (close) => [callout("bad", sentence(error.message)), el("div.toolbar", button("Close", () => close(), { class: "primary" }))]);
  }
}
