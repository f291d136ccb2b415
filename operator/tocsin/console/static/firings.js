// The two lists of firings: the recent ones with their attempts, and the kept ones, which can be retried or dropped.

import { ask, poll } from "./api.js";
import { data, el, empty, fill, isInUse, number, pill, sentence, time } from "./dom.js";
import { toneOf } from "./notes.js";
import { link } from "./route.js";

const ROWS = 100;

/** Headings are [text, class]. */
function table(headings, rows) {
  const head = el("tr", headings.map(([text, width = ""]) => el(`th.${width}`, { scope: "col" }, text)));
  return el("table", el("thead", head), el("tbody", rows.map((cells) => el("tr", cells.map((cell) => el("td", cell))))));
}

const identity = (firing) => [
  [time(firing.time), el("div", link("a", { why: firing.id }, el("code", `${firing.id.slice(0, 8)}…`)))],
  link("a", { node: `trigger/${firing.trigger}` }, firing.trigger),
  firing.key ? link("a", { key: firing.key }, firing.key) : "–",
];

function attempt({ node, outcome, detail }) {
  const text = outcome === "succeeded" ? `${detail}: succeeded` : detail;
  return outcome !== "kept" && el("div", sentence(node.startsWith("dead-letter/") ? `dead letter, ${text}` : text));
}

export function firingsView(resource, signal) {
  const list = el("div", empty("Loading…"));
  const headings = [["Time and ID"], ["Trigger"], ["Key"], ["State", "narrow"], ["Attempts", "wide"]];
  const row = (firing) => [...identity(firing), pill(toneOf({ outcome: firing.state }), firing.state), firing.attempts.map(attempt)];
  const refresh = async () => {
    const firings = await ask("firings", { ...resource.query, limit: ROWS }, { signal });
    firings.sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
    if (list.querySelector("table") && isInUse(list)) return;
    const absence = resource.lines[0].history ? "Nothing has fired since this Sensor started." : "None is pending, and spec.state.history is 0.";
    fill(list, firings.length ? table(headings, firings.map(row)) : empty(absence));
  };
  poll(1, signal, refresh, (error) => fill(list, empty(sentence(error.message))));
  return list;
}

export function failedView(resource, signal) {
  const [list, status] = [el("div", empty("Loading…")), el("span", { role: "status", tabindex: -1 })];
  let shownFor = null;

  async function settle(verb, which) {
    if (verb === "drop" && !confirm("Drop this firing? It will never run.")) return;
    fill(status, "Working…");
    status.focus();
    try {
      const results = await ask(verb, { ...resource.query, ...which }, { method: "POST", seconds: 600 });
      const count = results.reduce((total, result) => total + result.count, 0);
      const rest = results.every((result) => result.complete) ? "" : " Too many are pending to retry the rest yet.";
      fill(status, `${verb === "retry" ? "Retried" : "Dropped"} ${number(count)}.${rest}`);
    } catch (error) {
      fill(status, sentence(error.message));
    }
    shownFor = null;
  }

  const button = (text, verb, which) => el("button", { type: "button", onclick: () => settle(verb, which) }, text);
  const retryAll = button("Retry all", "retry", { all: 1 });
  const headings = [["Time and ID"], ["Trigger"], ["Key"], ["Error and events", "wide"], ["Actions", "actions"]];
  const row = (firing) => [
    ...identity(firing),
    [
      el("div", sentence(firing.error)),
      firing.reply && el("details.data", el("summary", `Reply: ${firing.reply.slice(0, 200)}`), el("pre", firing.reply)),
      el("div.count", `Attempts: ${firing.attempts}. Outcome: ${firing.outcome}.`),
      Object.entries(firing.events).map(([name, event]) => data(event, `${name}: `)),
    ],
    [button("Retry", "retry", { id: firing.id }), button("Drop", "drop", { id: firing.id })],
  ];
  // Listing them reads the bus, so it is done only on a change. A retry that fails again leaves their number as it was.
  const refresh = async () => {
    const givenUp = resource.ofKind("trigger", "dead-letter").map((node) => resource.delivery(node.id).givenUp);
    const counts = [resource.total("failed"), ...givenUp].join();
    if (shownFor === counts) return;
    shownFor = counts;
    const firings = await ask("failed", { ...resource.query, limit: ROWS }, { signal });
    const more = firings.length >= ROWS && empty("These are the oldest: tocsin failed list prints them all.");
    retryAll.hidden = !firings.length;
    fill(list, firings.length ? [table(headings, firings.map(row)), more] : empty("No firing has failed for good."));
  };
  retryAll.hidden = true;
  poll(1, signal, refresh, (error) => {
    shownFor = null;
    fill(list, empty(sentence(error.message)));
  });
  return [el("div.toolbar", status, retryAll), list];
}
