// The log of firings that have ended, and the firings that have not.

import { counted, el, pill, sentence, time } from "../core/dom.js";
import { Pages } from "../model/firings.js";
import { chooser, firingList, triggerAndKey, whenAndId } from "../parts/firing_list.js";
import { idLink } from "../parts/notes.js";
import { replyOf } from "./failed.js";

const OUTCOMES = new Map([["succeeded", "good"], ["failed", "bad"], ["dead letter", "warn"], ["unknown", "warn"], ["superseded", "plain"], ["dropped", "plain"]]);
const STATES = new Map([["running", "good"], ["retrying", "warn"]]);
const PENDING_ACTIONS = [
  { text: "Try now", route: "pending-retry", done: (what) => `Trying ${what} now.`, missed: "They were not waiting for another attempt." },
  { text: "Drop", route: "pending-drop", done: (what) => `Dropped ${what}.`, missed: "They were running, or had ended.", warning: "What is dropped never runs." },
];

const causes = ({ events }) =>
  el("div.count", Object.entries(events).map(([name, event], index) => [index > 0 && " · ", `${name} `, idLink(event.id ?? event)]));

function ending(firing) {
  const { outcome, retried, alert, attempts, error } = firing;
  const words = [alert && `Alert ${alert}`, counted(attempts, "attempt"), retried > 0 && "after a retry by hand"].filter(Boolean).join(", ");
  return [
    pill(OUTCOMES.get(outcome) ?? "plain", outcome === "failed" && retried ? "failed again" : outcome),
    [el("div", error ? `${words}: ${error}` : words), causes(firing)],
  ];
}

export function firingsView(resource, signal) {
  const { parts } = firingList(new Pages(resource, "log", (a, b) => Date.parse(b.endedAt) - Date.parse(a.endedAt)), signal, {
    columns: [["Ended at", "when"], ["Trigger and key"], ["Outcome", "narrow"], ["Attempts and events", "half"]],
    row: (firing) => [whenAndId(firing, firing.endedAt), triggerAndKey(firing), ...ending(firing)],
    absence: "The log has no firing yet.",
    mark: () => resource.firingsMark,
    filters: { outcome: chooser("Any outcome", [...OUTCOMES.keys()]) },
    isFleeting: true,
  });
  return el("div.listing", parts);
}

function waiting(firing) {
  const { state, attempts, error, nextAttempt } = firing;
  const next = nextAttempt && el("span.count", "next at ", time(nextAttempt, 0));
  return [
    el("div.pills", pill(STATES.get(state) ?? "plain", state), attempts > 0 && el("span.count", counted(attempts, "attempt")), next),
    error && el("div", sentence(error)), replyOf(firing), causes(firing),
  ];
}

export function pendingView(resource, signal) {
  const { parts } = firingList(new Pages(resource, "pending", (a, b) => Date.parse(a.time) - Date.parse(b.time)), signal, {
    columns: [["Fired at", "when"], ["Trigger and key"], ["State and events", "half"]],
    row: (firing) => [whenAndId(firing), triggerAndKey(firing), waiting(firing)],
    absence: "No firing is pending.",
    // A firing can go from waiting to running with no count changing.
    mark: () => (resource.total("pending") ? resource.lines[0].time : ""),
    actions: PENDING_ACTIONS,
    total: (filter) => (Object.keys(filter).length ? undefined : resource.total("pending")),
    isFleeting: true,
  });
  return el("div.listing", parts);
}
