// The dialogs that hand out the manifest, and a test of some of a trial's events.

import { button, callout, counted, el, fill, put, sentence, time } from "../core/dom.js";
import { at, textOf } from "./model/values.js";
import { openDialog } from "./parts.js";
import { newest, request } from "./requests.js";

const sensorName = (value) => textOf(at(value, ["metadata", "name"])) || "sensor";

export function fileView(name, text) {
  const shown = el("pre.file", { tabindex: 0, "aria-label": name }, text);
  const copy = button("Copy", () => (navigator.clipboard?.writeText(text) ?? Promise.reject()).then(() => fill(copy, "Copied"), () => getSelection().selectAllChildren(shown)));
  const download = button(`Download ${name}`, () => {
    const href = URL.createObjectURL(new Blob([text], { type: "application/yaml" }));
    el("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  }, { class: "primary" });
  return [shown, el("div.toolbar", download, copy)];
}

export const costsOf = ({ costs }) => costs.length > 0 && callout("warn", "Applying it discards state:", costs.map((cost) => `\n• ${sentence(cost)}`));

export async function exportManifest({ draft, about }) {
  const { body, signal } = openDialog("Export the manifest");
  put(body, el("p.muted", "Checking the draft…"));
  try {
    await draft.settled();
    const { text, leftOut, configMaps } = await request("export", { ...draft.which, text: draft.text }, signal);
    const hidden = `The console hides ${counted(leftOut.length, "value")}, which this leaves out. Put each back in place of its mark before you apply it:`;
    put(body,
      leftOut.length > 0 && callout("warn", hidden, leftOut.map(({ place }) => `\n• ${sentence(place)}`)), costsOf(draft),
      configMaps.length > 0 && el("p.muted", `It reads the ConfigMap${configMaps.length > 1 ? "s" : ""} ${configMaps.join(", ")}, which this does not include.`),
      fileView(`${sensorName(draft.value)}.yaml`, text),
      el("p.count", about.isInCluster && "The console applies nothing to a cluster: commit this where you keep your manifests. ", "For a .test.yaml, try the draft and tick some of its firings."));
  } catch (error) {
    put(body, callout("bad", sentence(error.message)));
  }
}

/** `choice` is {rows} of the trial's firings, or {key}. */
export async function exportTest({ trial }, choice) {
  const { body, signal } = openDialog("Export a test");
  const [file, fresh, name] = [el("div.result"), newest(signal), sensorName(trial.tried)];
  const title = el("input", { type: "text", placeholder: "What does it show?", "aria-label": "The test's name" });
  const show = ({ text, expected, remarks }) => put(file,
    trial.isOutdated && callout("warn", "This is a test of the draft as it was tried, before your last edits."),
    remarks.map((remark) => callout("warn", `${sentence(remark)}.`)),
    el("p.count", `It expects what the draft makes of these events: ${counted(expected, "firing")}. Put it beside the manifests, and run tocsin test.`),
    fileView(`${name}.test.yaml`, text));
  put(body, el("p.muted", "Finding the events that it needs…"));
  try {
    const first = await trial.ask("test", choice, signal);
    const ticks = first.events.map((event) => el("input", { type: "checkbox", checked: "", value: event.number }));
    const again = () => {
      const [life, events] = [fresh(), ticks.filter((tick) => tick.checked).map((tick) => Number(tick.value))];
      trial.ask("test", { ...choice, events, until: first.until, title: title.value }, life).then(show, (error) => life.aborted || put(file, callout("bad", sentence(error.message))));
    };
    const row = (event, index) => el("li", el("label", ticks[index], time(event.time, 0), el("span", event.subject), el("code.name", event.gist)));
    put(body, el("div.options", { oninput: again }, title, el("ul.ticks", { "aria-label": "The test's events" }, first.events.map(row))), file);
    show(first);
  } catch (error) {
    put(body, callout("bad", sentence(error.message)));
  }
}
