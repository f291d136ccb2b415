// The ways into the editor. Its code is loaded only when one is taken.

import { poll } from "../core/api.js";
import { $, el, empty, put } from "../core/dom.js";
import { link, redirect } from "../core/route.js";
import { table } from "../parts/table.js";
import { showHealth, showLost, showView } from "../shell/frame.js";
import { request } from "./requests.js";

const newLink = () => el("a.button", { href: "#edit=new" }, "New Sensor");

/** With nothing running, there is only the list of what can be edited. */
function filesPage(signal) {
  let shown = "";
  poll(2, signal, async () => {
    const { sensors, eventsFile, unreadable } = await request("about", {}, signal);
    const events = eventsFile ? `Drafts are tried on ${eventsFile}.` : "To try a draft, you choose a file of events.";
    const faults = unreadable.length ? [["bad", `Sensors may be missing here, because not all of ${unreadable.join(", ")} can be read. Run tocsin validate to see why.`]] : [];
    showHealth({ tone: "plain", label: "Nothing runs", messages: [["plain", `These are the Sensors in your files. ${events}`], ...faults] });
    if (shown === (shown = JSON.stringify(sensors))) return;
    const row = ({ name, namespace, file }) => [link("a.title", { resource: `sensor/${name}`, namespace, edit: "1" }, name), namespace, file];
    showView(sensors.length ? table([["Sensor", "wide"], ["Namespace"], ["File", "half"]], sensors.map(row)) : empty("The files hold no Sensor yet."));
  }, showLost);
}

/** Gives true if there is nothing left for the viewing pages to show. */
export async function showEditorOrItsLink({ resource, namespace, edit }, signal) {
  put($("actions"));
  const about = await new Promise((resolve) => {
    const answered = new AbortController();
    signal.addEventListener("abort", () => resolve({}));
    poll(1, AbortSignal.any([signal, answered.signal]), async () => {
      resolve(await request("about", {}, AbortSignal.any([signal, AbortSignal.timeout(30_000)])));
      answered.abort();
    }, showLost);
  });
  if (signal.aborted) return true;
  const isSensor = resource?.startsWith("sensor/");
  document.body.dataset.page = about.mayEdit && (edit || !about.isRunning) ? "editor" : "viewer";
  if (!about.mayEdit) return false;
  if (edit) {
    const { editorPage } = await import("./page.js");
    const name = isSensor ? resource.slice("sensor/".length) : "";
    const home = namespace ?? about.sensors?.find((each) => each.name === name || !name)?.namespace;
    if (!signal.aborted) editorPage({ name, namespace: home ?? about.namespace ?? "default" }, about, signal);
    return true;
  }
  put($("actions"), isSensor ? link("a.button", { edit: "1", node: "", tab: "" }, "Edit") : !resource && newLink());
  if (about.isRunning) return false;
  if (isSensor) redirect({ edit: "1" });
  else filesPage(signal);
  return true;
}
