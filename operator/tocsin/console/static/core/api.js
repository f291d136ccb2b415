// Asking the console port. Every answer is JSON Lines: see protocol.py.

// An ID beyond 2^53 would otherwise be shown with other digits than it has, and 1.0 as 1.
const MAY_BE_INEXACT = /\d{16}|\.0[,\]}]|\de/;
const LONGEST_REST_SECONDS = 15;

function keepSpelling(_, value, context) {
  return typeof value === "number" && context && String(value) !== context.source ? JSON.rawJSON(context.source) : value;
}

export const parse = (line) => JSON.parse(line, MAY_BE_INEXACT.test(line) ? keepSpelling : undefined);
const failure = (message, { status }) => Object.assign(new Error(message), { status });

/** Gives the answer's lines, with its notices as `.notices`. Throws its problem, if it has one, with a `.status`. */
export async function ask(route, query = {}, { signal, method = "GET", body, seconds = 30 } = {}) {
  const signals = [AbortSignal.timeout(seconds * 1000), signal].filter(Boolean);
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined));
  let reply, text;
  try {
    reply = await fetch(`api/${route}?${given}`, { method, body, headers: { "Tocsin-Command": "1" }, signal: AbortSignal.any(signals) });
    text = await reply.text();
  } catch (error) {
    throw signal?.aborted ? error : new Error("Tocsin does not answer");
  }
  if (!reply.headers.get("Content-Type")?.includes("ndjson")) {
    throw failure(`the answer was HTTP ${reply.status}: ${text.trim().split("\n")[0].slice(0, 200)}`, {});
  }
  const lines = text.split("\n").filter(Boolean).map(parse);
  const problem = lines.find((line) => "problem" in line);
  if (problem) throw failure(problem.problem, reply);
  const notices = [...new Set(lines.filter((line) => "notice" in line).map((line) => line.notice))];
  return Object.assign(lines.filter((line) => !("notice" in line)), { notices });
}

/** Runs `work` again and again until the signal, never twice at once, and not while the tab is hidden.
 *  Work that is costly for the Sensor may `rest` that many times as long as it took, if that is longer than `seconds`.
 *  Gives a function that makes it run again without waiting. */
export function poll(seconds, signal, work, failed, { rest = 0 } = {}) {
  let [wake, isWanted] = [() => {}, false];
  const again = () => {
    isWanted = true;
    wake();
  };
  document.addEventListener("visibilitychange", again, { signal });
  (async () => {
    // So that `work` may use what the caller goes on to define.
    await null;
    while (!signal.aborted) {
      isWanted = false;
      const started = Date.now();
      try {
        if (!document.hidden) await work();
      } catch (error) {
        if (!signal.aborted) failed(error);
      }
      const pause = Math.max(seconds * 1000, Math.min(LONGEST_REST_SECONDS * 1000, rest * (Date.now() - started)));
      if (!isWanted) await new Promise((resolve) => setTimeout((wake = resolve), pause));
    }
  })();
  return again;
}

export const newestFirst = (a, b) => Date.parse(b.time) - Date.parse(a.time);

/** Gives a function that fetches the notes that are new since its last call, oldest first. */
export function noteReader(query, signal) {
  let after = "";
  return async () => {
    const lines = await ask("notes", { ...query, after }, { signal });
    const missed = after !== "" && lines.some((line) => line.missed);
    after = lines.map((line) => line.cursor).join(",");
    return { missed, notes: lines.flatMap((line) => line.notes).sort((a, b) => newestFirst(b, a)) };
  };
}

const BUS_LOOK_BACK_SECONDS = { first: 60, later: 5 };

/** The same for an EventSource, which keeps no notes: they are made from its last few seconds on the bus. */
export function busReader(query, signal) {
  let known = null;
  const read = (seconds) => ask("events", { ...query, since: seconds * 1e6 }, { signal });
  return async () => {
    const events = await read(BUS_LOOK_BACK_SECONDS[known ? "later" : "first"]);
    const fresh = events.filter((event) => !known?.has(event.id));
    known = new Set(events.map((event) => event.id));
    return { missed: events.length >= query.limit, notes: fresh.map((event) => ({ time: event.time, outcome: "sent", event })) };
  };
}
