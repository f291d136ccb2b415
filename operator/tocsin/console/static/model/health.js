// How a Sensor or an EventSource is doing, from the lines of its partitions.

import { sum } from "../core/json.js";

/** `messages` are [tone, text]. */
export function healthOf(lines) {
  const statuses = lines.map((line) => line.status);
  const partitions = lines[0].partitions ?? 1;
  const where = (status) => (partitions > 1 ? `partition ${status.partition}: ` : "");
  const standbys = statuses.filter((status) => status.kind === "Sensor" && status.ready && !status.leader);
  const absent = partitions - statuses.length;
  const messages = [
    ...statuses.flatMap((status) => (status.problem ? [["bad", where(status) + status.problem.message]] : [])),
    ...statuses.flatMap((status) => status.warnings.map((warning) => ["warn", where(status) + warning.message])),
    ...(lines[0].sourceFaults ?? []).map((fault) => ["warn", fault]),
    ...(absent > 0 ? [["warn", `${absent} of its ${partitions} partitions are not shown here`]] : []),
    ...standbys.map((status) => ["plain", `${where(status)}this is a standby: the leader has the counts and the state`]),
  ];
  if (statuses.every((status) => status.problem?.reason === "Suspended")) return { tone: "plain", label: "Suspended", messages: [] };
  if (statuses.some((status) => !status.ready)) return { tone: "bad", label: "Not ready", messages };
  return standbys.length ? { tone: "plain", label: "Standby", messages } : { tone: "good", label: "Running", messages };
}

/** One row of the list of everything. `severity` is compared item by item, and the greater is the worse. */
export function summaryOf(lines) {
  const [{ resource, namespace, status, reads = [], publishes = [], pool, poolPod }] = lines;
  const total = (field) => sum(lines.map((line) => line.status[field] ?? 0));
  const health = healthOf(lines);
  const faults = sum(lines.map((line) => line.faults ?? 0));
  const isSensor = status.kind === "Sensor";
  const warnings = health.messages.filter(([tone]) => tone === "warn").length;
  const trouble = [Number(health.tone === "bad"), total("failed"), warnings, faults];
  return {
    ...health, query: { resource, namespace }, name: status.name, isSensor, reads, publishes, pool, poolPod, faults, total,
    // Only a leader has the figures, and Kubernetes' list has only some of them.
    knows: (field) => total("leader") > 0 && field in status,
    sent: status.entries && sum(status.entries.map((entry) => entry.sent)),
    isTroubled: trouble.some(Boolean),
    severity: [...trouble, total("lag"), Number(isSensor)],
  };
}

const byName = new Intl.Collator("en", { numeric: true }).compare;

export const worstFirst = (a, b) => b.severity.map((value, index) => value - a.severity[index]).find(Boolean) ?? byName(a.name, b.name);
