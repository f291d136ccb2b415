// The draft's text, in CodeMirror. Its undo is the draft's.

import { el } from "../core/dom.js";
import { Annotation, Decoration, EditorView, HighlightStyle, StateEffect, StateField, defaultKeymap, indentWithTab, keymap, lineNumbers, lintGutter, setDiagnostics, syntaxHighlighting, tags, yamlLanguage } from "../vendor/codemirror.min.js";

const fromDraft = Annotation.define();
const choose = StateEffect.define();
const chosenLine = Decoration.line({ class: "chosen" });

const chosenLines = StateField.define({
  create: () => Decoration.none,
  update: (lines, change) => change.effects.find((effect) => effect.is(choose))?.value ?? lines.map(change.changes),
  provide: (field) => EditorView.decorations.from(field),
});

const colours = HighlightStyle.define([
  { tag: tags.definition(tags.propertyName), color: "var(--accent)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
  { tag: [tags.separator, tags.punctuation, tags.squareBracket, tags.brace], color: "var(--muted)" },
]);

const theme = EditorView.theme({
  "&": { height: "100%", fontSize: "12px", background: "var(--panel)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  ".cm-content": { caretColor: "var(--text) !important" },
  ".cm-gutters": { background: "var(--panel) !important", color: "var(--edge) !important", border: "0 !important" },
  ".cm-gutter-lint": { width: "1.2em" },
  // CodeMirror's own are data: images, which the content policy refuses.
  ".cm-lint-marker": { width: "8px", height: "8px", margin: "3px 0", borderRadius: "50%", background: "var(--bad)", content: "normal !important" },
  ".cm-lint-marker-warning": { background: "var(--warn)" },
  ".cm-lintRange": { backgroundImage: "none !important", textDecoration: "underline wavy var(--bad) 1px", textUnderlineOffset: "3px" },
  ".cm-lintRange-warning": { textDecorationColor: "var(--warn)" },
  ".cm-tooltip": { maxWidth: "340px", background: "var(--raised) !important", borderColor: "var(--line) !important", fontFamily: "system-ui, sans-serif" },
  ".chosen": { background: "color-mix(in srgb, var(--accent) 9%, transparent)" },
});

/** Under the line's own field, or within it if that has no value yet. The grammar's guess is wrong at the end of a map. */
function newLine({ state, dispatch }) {
  const { from, text } = state.doc.lineAt(state.selection.main.from);
  const before = text.slice(0, state.selection.main.from - from);
  const depth = before.match(/^ *(- +(?=[\w-]+:))?/)[0].length + (/:\s*[|>]?$/.test(before) ? 2 : 0);
  dispatch(state.update(state.replaceSelection(`\n${" ".repeat(depth)}`), { scrollIntoView: true, userEvent: "input" }));
  return true;
}

/** Only the part that differs, so that the caret and the scroll position stay. */
function difference(old, text) {
  let [from, to] = [0, 0];
  const shorter = Math.min(old.length, text.length);
  while (from < shorter && old[from] === text[from]) from += 1;
  while (to < shorter - from && old.at(-1 - to) === text.at(-1 - to)) to += 1;
  return { from, to: old.length - to, insert: text.slice(from, text.length - to) };
}

/** Gives the `element`, `mark(path)`, which shades that part of the text, and `goTo(line)`. */
export function yamlPane(draft, signal) {
  // In a shadow root CodeMirror adopts its styles, which the page's content policy would refuse in a style element.
  const element = el("div.yaml", { onkeydown: (event) => event.stopPropagation() });
  const root = element.attachShadow({ mode: "open" });
  const typed = ({ docChanged, transactions, state }) => docChanged && !transactions[0].annotation(fromDraft) && draft.type(state.doc.toString(), "yaml");
  const view = new EditorView({
    root, parent: root, doc: draft.text,
    extensions: [
      lintGutter(), lineNumbers(), keymap.of([{ key: "Enter", run: newLine }, ...defaultKeymap, indentWithTab]), yamlLanguage, syntaxHighlighting(colours), theme, chosenLines,
      EditorView.contentAttributes.of({ "aria-label": "The draft as YAML. To leave it by Tab, press Escape first." }), EditorView.updateListener.of(typed),
    ],
  });
  const line = (number) => view.state.doc.line(Math.max(1, Math.min(number, view.state.doc.lines)));
  let marked = [];

  function shade(scrolls) {
    const name = marked.join("/");
    const first = marked.length && draft.lines[name];
    const after = Object.entries(draft.lines).filter(([path, number]) => number > first && !path.startsWith(`${name}/`)).map(([, number]) => number);
    const end = first ? Math.min(view.state.doc.lines + 1, ...after) : 0;
    const lines = Array.from({ length: Math.max(0, end - first) }, (_, index) => line(first + index)).filter(({ text }) => text.trim());
    const effects = [choose.of(Decoration.set(lines.map(({ from }) => chosenLine.range(from))))];
    view.dispatch({ effects: scrolls && first ? [...effects, EditorView.scrollIntoView(line(first).from, { y: "center" })] : effects });
  }

  function showFaults() {
    if (draft.isChecking) return;
    const underlined = ({ line: number, message, warning }) => {
      const { from, to, text } = line(number);
      return { from: from + text.search(/\S|$/), to, message, severity: warning ? "warning" : "error" };
    };
    view.dispatch(setDiagnostics(view.state, draft.faults.map(underlined)));
    shade(false);
  }
  draft.addEventListener("text", ({ detail }) => {
    if (detail !== "yaml") view.dispatch({ changes: difference(view.state.doc.toString(), draft.text), annotations: fromDraft.of(true) });
  }, { signal });
  draft.addEventListener("check", showFaults, { signal });
  signal.addEventListener("abort", () => view.destroy());
  showFaults();
  return {
    element,
    mark(path) {
      marked = path;
      shade(true);
    },
    goTo(number) {
      view.dispatch({ selection: { anchor: line(number).to }, scrollIntoView: true });
      view.focus();
    },
  };
}
