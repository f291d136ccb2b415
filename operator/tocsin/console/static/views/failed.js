// The firings that failed for good: grouped by error, a page at a time, to retry or drop.

import { poll } from "../core/api.js";
import { counted, cut, el, fill, number, pill, sentence } from "../core/dom.js";
import { sum } from "../core/json.js";
import { Pages, failureGroups } from "../model/firings.js";
import { firingList, triggerAndKey, whenAndId } from "../parts/firing_list.js";
import { disclosure } from "../parts/json_tree.js";
import { eventData } from "../parts/notes.js";

const missed = "Someone else had just retried or dropped them.";
const ACTIONS = [
  { text: "Retry", route: "retry", missed, done: (what) => `Queued ${what} to run again. Any that fails again comes back to this list.` },
  { text: "Drop", route: "drop", missed, done: (what) => `Dropped ${what}.`, warning: "What is dropped never runs." },
];

/** Keeps `resource.kept` in step with the bus. */
export function countKept(resource, signal) {
  let countedFor = null;
  poll(2, signal, async () => {
    const mark = resource.failuresMark;
    if (mark === countedFor) return;
    const groups = resource.total("failed") ? await failureGroups(resource, signal) : [];
    const byTrigger = [...Map.groupBy(groups, (group) => group.trigger)];
    resource.kept = new Map(byTrigger.map(([trigger, each]) => [trigger, sum(each.map((group) => group.count))]));
    resource.setCounts(resource.counts);
    countedFor = mark;
  }, () => (countedFor = null), { rest: 4 });
}

export const replyOf = ({ reply }) => reply && disclosure(`Reply: ${cut(reply, 200)}`, () => el("pre", reply));

function cause(firing) {
  const again = firing.retried > 0 && pill("bad", firing.retried > 1 ? `Failed again, ${firing.retried} times` : "Failed again");
  const isUnknown = firing.outcome === "unknown" && pill("warn", "May have run");
  return [
    el("div.pills", sentence(firing.error), again, isUnknown, el("span.count", counted(firing.attempts, "attempt"))),
    replyOf(firing),
    Object.entries(firing.events).map(([name, event]) => eventData(event.data, `${name}: `)),
  ];
}

export function failedView(resource, signal) {
  const [groupList, error] = [el("div.groups", { role: "group", "aria-label": "By error" }), el("input", { type: "hidden" })];
  let groups = [];
  const isIn = (group, filter) => ["trigger", "error"].every((name) => !filter[name] || filter[name] === group[name]);
  const isChosen = (group) => Boolean(error.value) && isIn(group, { trigger: inputs.trigger.value, error: error.value });

  function total(filter) {
    const isKnown = !filter.key && (filter.error || !groups.notices?.length);
    return isKnown ? sum(groups.filter((group) => isIn(group, filter)).map((group) => group.count)) : undefined;
  }

  function choose(group) {
    [inputs.trigger.value, error.value] = group && !isChosen(group) ? [group.trigger, group.error] : ["", ""];
    narrow();
  }

  const groupRow = (group) => el(
    "button", { type: "button", "aria-pressed": String(isChosen(group)), "data-focus": group.trigger + group.error, onclick: () => choose(group) },
    pill("bad", number(group.count)), el("strong", group.trigger), sentence(group.error),
  );

  const { parts, inputs, narrow } = firingList(new Pages(resource, "failed", (a, b) => Date.parse(a.failedAt) - Date.parse(b.failedAt)), signal, {
    columns: [["Failed at", "when"], ["Trigger and key"], ["Error and events", "half"]],
    row: (firing) => [whenAndId(firing, firing.failedAt), triggerAndKey(firing), cause(firing)],
    absence: "No firing has failed for good.",
    mark: () => resource.failuresMark,
    filters: { error },
    actions: ACTIONS,
    total,
    alsoLoad: async () => {
      groups = await failureGroups(resource, signal);
      if (error.value && !groups.some(isChosen)) choose(null);
      fill(groupList, groups.map(groupRow), groups.notices.map((notice) => el("div.count", notice)));
    },
  });
  return el("div.listing", groupList, parts);
}
