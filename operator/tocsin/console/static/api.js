// Asking the console port. Every answer is JSON Lines: see protocol.py.

// An ID beyond 2^53 would otherwise be shown with other digits than it has.
function keepLongIntegers(_, value, context) {
  const isLong = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isLong && context && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}

/** Gives the answer's lines, with its notices as `.notices`. Throws its problem, if it has one. */
export async function ask(route, query = {}, { signal, method = "GET", seconds = 30 } = {}) {
  const signals = [AbortSignal.timeout(seconds * 1000), signal].filter(Boolean);
  let text;
  try {
    const options = { method, headers: { "Tocsin-Command": "1" }, signal: AbortSignal.any(signals) };
    const reply = await fetch(`api/${route}?${new URLSearchParams(query)}`, options);
    text = await reply.text();
  } catch (error) {
    throw signal?.aborted ? error : new Error("Tocsin does not answer");
  }
  const parse = (line) => JSON.parse(line, /\d{16}/.test(line) ? keepLongIntegers : undefined);
  const lines = text.split("\n").filter(Boolean).map(parse);
  const failure = lines.find((line) => "problem" in line);
  if (failure) throw new Error(failure.problem);
  const notices = [...new Set(lines.filter((line) => "notice" in line).map((line) => line.notice))];
  return Object.assign(lines.filter((line) => !("notice" in line)), { notices });
}

/** Runs `work` again and again until the signal, never twice at once, and not while the tab is hidden. */
export async function poll(seconds, signal, work, failed) {
  while (!signal?.aborted) {
    try {
      if (!document.hidden) await work();
    } catch (error) {
      if (!signal?.aborted) failed(error);
    }
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  }
}

/** Gives a function that fetches the notes that are new since its last call, oldest first. */
export function noteReader(query, signal) {
  let after = "";
  return async () => {
    const lines = await ask("notes", { ...query, after }, { signal });
    const missed = after !== "" && lines.some((line) => line.missed);
    after = lines.map((line) => line.cursor).join(",");
    const notes = lines.flatMap((line) => line.notes);
    return { missed, notes: notes.sort((a, b) => Date.parse(a.time) - Date.parse(b.time)) };
  };
}

const BUS_LOOK_BACK_SECONDS = 5;

/** The same for an EventSource, which keeps no notes: they are made from its last few seconds on the bus. */
export function busReader(query, signal) {
  let known = new Set();
  return async () => {
    const events = await ask("events", { ...query, since: BUS_LOOK_BACK_SECONDS * 1e6 }, { signal });
    const fresh = events.filter((event) => !known.has(event.id));
    known = new Set(events.map((event) => event.id));
    return { missed: events.length >= query.limit, notes: fresh.map((event) => ({ time: event.time, outcome: "sent", event })) };
  };
}
