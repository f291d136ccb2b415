// The first page: every Sensor and EventSource, worst first, and the chains between them.

import { ask, poll } from "../core/api.js";
import { $, counted, figures, fill } from "../core/dom.js";
import { sum } from "../core/json.js";
import { redirect, route } from "../core/route.js";
import { linksAmong } from "../model/chains.js";
import { summaryOf, worstFirst } from "../model/health.js";
import { learnReasons } from "../model/reasons.js";
import { chainsView, rosterView } from "../views/roster.js";
import { whyView } from "../views/why.js";
import { searches } from "./controls.js";
import { onRoute, pane, showDetails, showHealth, showLost, showTabs, showView } from "./frame.js";

const POLL_SECONDS = 2;

function showSummary({ summaries, links }, notices) {
  const sensors = summaries.filter((each) => each.isSensor);
  const total = (field) => sum(sensors.map((each) => each.total(field)));
  const unready = summaries.filter((each) => each.tone === "bad").length;
  const pods = [...new Set(summaries.flatMap((each) => each.poolPod ?? []))];
  const ofPool = `${counted(sensors.filter((each) => each.poolPod).length, "Sensor")} here are members of a pool, and run in ${pods.join(", ")}`;
  const messages = [...notices.map((notice) => ["warn", notice]), ...(pods.length ? [["plain", ofPool]] : [])];
  showHealth(unready ? { tone: "bad", label: `${unready} not ready`, messages } : { tone: "good", label: "Connected", messages });
  fill($("totals"), figures([
    ["Sensors", sensors.length], ["EventSources", summaries.length - sensors.length],
    ["Need attention", summaries.filter((each) => each.isTroubled).length, "bad"],
    ["Pending", total("pending")], ["Failed", total("failed"), "bad"], ["Backlog", total("lag")],
  ]));
  showTabs([["", "List"], ...(links.length ? [["chains", "Chains"]] : [])]);
}

function showRoster(roster, signal) {
  const panes = { view: pane(signal), details: pane(signal) };
  onRoute(signal, ({ tab, why, node, key }) => {
    // An address that names part of a Sensor, but no Sensor, is clear only while there is just one.
    const sensors = roster.summaries.filter((each) => each.isSensor);
    if (sensors.length === 1 && (node || key || (tab && tab !== "chains"))) return redirect({ ...route(), ...sensors[0].query });
    const view = tab === "chains" ? chainsView : rosterView;
    panes.details([why, searches], (life) => showDetails(why && whyView(why, life), true));
    panes.view([view], (life) => showView(view(roster, life)));
  });
}

export function rosterPage(signal) {
  const [roster, content] = [new EventTarget(), pane(signal)];
  poll(POLL_SECONDS, signal, async () => {
    await learnReasons(signal);
    const lines = await ask("roster", {}, { signal, seconds: 10 });
    roster.summaries = [...Map.groupBy(lines, (line) => `${line.namespace} ${line.resource}`).values()].map(summaryOf).sort(worstFirst);
    roster.links = linksAmong(roster.summaries);
    showSummary(roster, lines.notices);
    roster.dispatchEvent(new Event("update"));
    content([], (life) => showRoster(roster, life));
  }, showLost, { rest: 15 });
}
