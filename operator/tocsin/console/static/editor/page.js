// The editor's page: a toolbar, the YAML or a trial at the side, the canvas, and the form of the chosen shape.

import { poll } from "../core/api.js";
import { $, button, callout, counted, el, fill, put, sentence } from "../core/dom.js";
import { go, link, refreshLinks, route } from "../core/route.js";
import { clearFrame, onRoute, pane, showDetails, showHealth, showLost, showPlace, showView } from "../shell/frame.js";
import { board } from "./board/board.js";
import { addMenu } from "./board/menus.js";
import { exportManifest, fileView } from "./export.js";
import { panel } from "./form/panel.js";
import { Draft, storedDraft } from "./model/draft.js";
import { pathOf } from "./model/shapes.js";
import { iconButton, openMenu } from "./parts.js";
import { request } from "./requests.js";
import { save } from "./save.js";
import { trialPane } from "./trial/pane.js";
import { Trial } from "./trial/trial.js";
import { yamlPane } from "./yaml.js";

const POLL_SECONDS = 3;
const NO_SAVE = "Saving takes tocsin run --watch --allow-save, or tocsin console PATH --allow-save.";

// On a phone the side comes before the canvas, and would push it off the screen.
const firstSide = () => (innerWidth < 760 ? "none" : "yaml");

/** What the page's parts share, and the layout that joins them. */
class Editor {
  /** The file that it was last saved in. */
  savedIn = "";
  /** What takes the focus once the address has changed. */
  #then = null;

  constructor(about, forms, opened, draft, signal) {
    Object.assign(this, { about, forms, opened, draft, signal, trial: new Trial(draft, signal) });
    [this.board, this.yaml, this.trying] = [board(this, signal), yamlPane(draft, signal), trialPane(this, signal)];
    this.holderOf = this.board.holderOf;
    this.remarks = el("div.remarks");
    const side = el("section.side", this.yaml.element, this.trying.element);
    showView(el("div.editor", this.#toolbar(), el("div.split", side, el("div.middle", this.remarks, this.board.element))));
    const details = pane(signal);
    onRoute(signal, ({ node, side: shown = firstSide() }) => {
      [side.hidden, this.yaml.element.hidden, this.trying.element.hidden] = [shown === "none", shown !== "yaml", shown !== "try"];
      for (const each of this.sides) each.ariaPressed = String(each.dataset.side === shown);
      if (shown === "try") this.trial.prepare();
      details([node], (life) => {
        this.panel = node && panel(this, node, life);
        showDetails(this.panel?.content, true);
        this.yaml.mark(pathOf(node ?? ""));
      });
      this.#then?.();
      this.#then = null;
    });
    draft.addEventListener("check", () => this.showState(), { signal });
    document.addEventListener("keydown", (event) => this.#pressed(event), { signal, capture: true });
    this.showState();
  }

  /** Takes what an edit of wiring.js gives, and puts the focus on its "form" or its "shape". */
  apply = (edit, focus) => {
    if (!edit) return;
    this.draft.edit(edit.value);
    const isOpen = focus === "form" || route().node;
    this.#goThen({ node: isOpen ? edit.id : "" }, () => (focus === "form" ? this.panel.focus() : this.board.focusOn(edit.id)));
  };

  showInYaml(path, line) {
    const lines = path.map((_, length) => this.draft.lines[path.slice(0, length + 1).join("/")]);
    this.#goThen({ side: "yaml", node: "" }, () => this.yaml.goTo(line ?? lines.findLast(Boolean) ?? 1));
  }

  #goThen(change, then) {
    const before = location.href;
    go(change);
    if (location.href === before) then();
    else this.#then = then;
  }

  #toolbar() {
    const { draft, about } = this;
    const side = (name, label) => button(label, () => {
      const isCovered = route().node && !this.yaml.element.offsetParent && !this.trying.element.offsetParent;
      go({ side: (route().side ?? firstSide()) === name && !isCovered ? "none" : name, ...(innerWidth < 1200 && { node: "" }) });
    }, { "data-side": name });
    this.sides = [side("yaml", "YAML"), side("try", "Try")];
    this.buttons = {
      undo: iconButton("undo", "Undo", () => draft.undo(), { "aria-keyshortcuts": "Control+Z" }),
      redo: iconButton("redo", "Redo", () => draft.redo(), { "aria-keyshortcuts": "Control+Shift+Z" }),
      add: button("Add…", ({ target }) => addMenu(this, target, {})),
      faults: button("", ({ target }) => this.#listFaults(target), { class: "verdict" }),
      discard: button("Discard", () => draft.startAgain(this.opened), { title: "Start again from the Sensor as it is. This can be undone." }),
      save: !about.isInCluster && button("Save", () => this.#save(), { class: "primary", title: about.maySave ? "Ctrl+S" : NO_SAVE }),
    };
    const { undo, redo, add, faults, discard, save: saving } = this.buttons;
    return el("div.bar", { role: "toolbar", "aria-label": "Draft" },
      el("span.joined", this.sides), el("span.joined", undo, redo), add, link("a.button", { node: "sensor" }, "Settings"), faults,
      el("span.end", discard, button("Export", () => exportManifest(this)), saving));
  }

  #listFaults(anchor) {
    const item = (fault) => ({
      group: fault.warning ? "Warnings" : "Faults", tone: fault.warning ? "warn" : "bad", label: `Line ${fault.line}`, hint: `${fault.path.at(-1) ?? "The text"}: ${fault.message}`,
      run: () => (fault.path.length && this.draft.isReadable ? this.apply({ value: this.draft.value, id: this.holderOf(fault) }, "form") : this.showInYaml([], fault.line)),
    });
    openMenu("Go to a fault", anchor, this.draft.faults.map(item));
  }

  async #save() {
    if (this.isSaving || this.buttons.save.disabled) return;
    this.isSaving = true;
    this.savedIn = await save(this) ?? "";
    [this.isSaving, this.opened] = [false, this.savedIn ? this.draft.base : this.opened];
    if (!this.signal.aborted) this.showState();
  }

  #pressed(event) {
    if (!(event.ctrlKey || event.metaKey) || event.altKey || event.target.closest("dialog")) return;
    const run = {
      z: () => (event.shiftKey ? this.draft.redo() : this.draft.undo()), y: () => this.draft.redo(),
      s: () => (this.about.maySave ? this.#save() : exportManifest(this)), enter: () => this.#goThen({ side: "try" }, this.trying.run),
    }[event.key.toLowerCase()];
    if (!run) return;
    event.preventDefault();
    event.stopPropagation();
    run();
  }

  /** `opened` is the Sensor as it is written now. A draft that has no edits follows it. */
  follow(opened) {
    if (this.isSaving) return;
    this.opened = opened;
    const { draft } = this;
    if (!draft.isEdited && JSON.stringify(opened) !== JSON.stringify(draft.base)) draft.startAgain(opened);
    // What runs may have changed, and with it what the draft would discard.
    else if (draft.costs.length && !draft.isChecking) draft.check();
    this.showState();
  }

  showState() {
    const { draft, buttons, about, opened } = this;
    const [errors, warnings] = [draft.errors.length, draft.faults.length - draft.errors.length];
    const isSaved = this.savedIn && !draft.isEdited;
    if (draft.trouble) showLost(new Error(draft.trouble));
    else showHealth({ tone: isSaved ? "good" : draft.isEdited ? "warn" : "plain", label: isSaved ? "Saved" : draft.isEdited ? "Draft, edited" : "Draft" });
    [buttons.undo.disabled, buttons.redo.disabled, buttons.add.disabled] = [!draft.past.length, !draft.future.length, !draft.isReadable];
    buttons.discard.disabled = !draft.isEdited && opened.text === draft.text;
    if (buttons.save) buttons.save.disabled = !about.maySave || (!draft.isEdited && Boolean(draft.which.name));
    buttons.faults.className = `verdict ${errors ? "bad" : warnings ? "warn" : "good"}`;
    buttons.faults.disabled = !draft.faults.length;
    fill(buttons.faults, [errors && counted(errors, "fault"), warnings && counted(warnings, "warning")].filter(Boolean).join(", ") || "No faults");
    const [unreadable] = draft.isReadable ? [] : draft.errors;
    fill(this.remarks,
      unreadable && callout("bad", `The canvas waits until the text is mended.\nLine ${unreadable.line}: ${unreadable.message}`),
      isSaved && callout("good", `Saved in ${this.savedIn}${about.isRunning ? ", and Tocsin applies it now" : ""}.`),
      draft.which.name && opened.text !== draft.base.text && callout("warn", "This Sensor has been changed since you began the draft. Discard starts again from how it is now."),
      draft.isUnkept && callout("warn", "The browser has no room to keep this draft, so a reload would lose it."),
      opened.isRespelled && about.maySave && callout("plain", "Its file has aliases, a List or JSON, so it is spelled out afresh here. Save keeps the file's own form and comments, but no comment that you add."));
  }
}

function showRefusal(which, error) {
  const stored = storedDraft(which);
  showHealth({ tone: "warn", label: "Cannot be edited" });
  clearFrame(el("div.absence", el("h2", sentence(error.message)), el("a", { href: "#" }, "See all Sensors"),
    stored && [el("p.muted", "This browser still has your draft of it:"), fileView(`${which.name}.yaml`, stored.now.text)]));
}

export function editorPage(which, about, signal) {
  let editor = null;
  if (!which.name) showPlace("New Sensor");
  put($("actions"), which.name && about.isRunning && link("a.button", { edit: "", node: "", side: "" }, "Back to live"));
  poll(POLL_SECONDS, signal, async () => {
    const base = editor?.draft.base;
    const opened = await request("open", which, signal);
    // An answer from before a save is no news.
    if (editor) return base === editor.draft.base && editor.follow(opened);
    const forms = await request("forms", {}, signal);
    const draft = new Draft(which, opened, signal);
    await draft.settled();
    if (!signal.aborted) editor = new Editor(about, forms, opened, draft, signal);
    refreshLinks();
  }, (error) => (error.status && !editor ? showRefusal(which, error) : showLost(error)));
}
