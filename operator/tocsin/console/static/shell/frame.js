// The frame that every page fills: the header, the banner, the tabs, and the panes whose views come and go.

import { $, button, el, fill, put, sentence } from "../core/dom.js";
import { go, link, route } from "../core/route.js";

/** Gives a function of `inputs` and `show(signal)`, which it calls only when the inputs have changed.
 *  The signal ends when they change again, or with `outer`. */
export function pane(outer) {
  let [shown, life] = [null, new AbortController()];
  outer?.addEventListener("abort", () => life.abort());
  return (inputs, show) => {
    if (outer?.aborted || (shown && inputs.every((input, index) => input === shown[index]))) return;
    life.abort();
    [shown, life] = [inputs, new AbortController()];
    show(life.signal);
  };
}

/** Calls `show(route)` now, whenever the address changes, and when the same search is made again. */
export function onRoute(signal, show) {
  for (const name of ["hashchange", "searchagain"]) addEventListener(name, () => show(route()), { signal });
  show(route());
}

/** `messages` are [tone, text]. Only a fresh answer may say that all is well. */
export function showHealth({ tone, label, messages = [] }, connection = "live") {
  document.body.dataset.connection = connection;
  $("health").className = `pill ${tone}`;
  fill($("health"), label);
  fill($("banner"), messages.map(([level, message]) => el(`p.${level}`, sentence(message))));
}

export function showLost(error) {
  const messages = [["bad", `${error.message}. What you see may be out of date. Trying again…`]];
  showHealth({ tone: "bad", label: "Not connected", messages }, "lost");
}

export function showUnsure() {
  if (document.body.dataset.connection !== "lost") showHealth({ tone: "plain", label: "Connecting" }, "loading");
}

export function showPlace(name, namespace) {
  document.title = name ? `${name} · Tocsin` : "Tocsin";
  const here = name && [el("span.muted", "/"), el("strong.name", { title: namespace ? `${name} in ${namespace}` : name }, name)];
  put($("place"), name ? el("a", { href: "#" }, "All") : el("strong", "All Sensors"), here);
}

/** Tabs are [name in the address, content]. The first has no name. */
export const showTabs = (tabs) => fill($("tabs"), tabs.map(([tab, content]) => link("a", { tab }, content)));

export const showView = (...content) => put($("view"), content);

export function showExplorer(content) {
  $("explorer").hidden = !content;
  put($("explorer"), content);
}

/** Details that were `chosen` can be closed, and on a phone they come up over the page. */
export function showDetails(content, chosen = false) {
  $("inspector").hidden = !content;
  $("inspector").classList.toggle("chosen", chosen);
  put($("inspector"), chosen && button("×", () => go({ node: "" }), { class: "close", "aria-label": "Close the details" }), content);
  $("inspector").scrollTop = 0;
}

/** Between pages nothing of the last one may stay, or it would be taken for the next one's. */
export function clearFrame(...content) {
  fill($("totals"));
  showTabs([]);
  showExplorer(null);
  showDetails(null);
  showView(content);
}
