// Asking the editor's routes: see editor/routes.py.

import { parse } from "../core/api.js";
import { redirect, route } from "../core/route.js";

/** Out of the address at once, so that a link that is copied later does not pass it on. */
export function takeToken() {
  if (!route().token) return;
  keepToken(route().token);
  redirect({ token: "" });
}

export const keepToken = (token) => localStorage.setItem("save-token", token);

/** The lines of an answer as they come. Throws its problem, if it has one, with a `.status`. */
export async function* answerTo(task, body, signal) {
  const headers = { "Tocsin-Command": "1", ...(task === "save" && { "Tocsin-Save-Token": localStorage.getItem("save-token") ?? "" }) };
  const away = (error) => Promise.reject(signal?.aborted ? error : new Error("Tocsin does not answer"));
  const reply = await fetch(`editor/${task}`, { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body), headers, signal }).catch(away);
  if (!reply.headers.get("Content-Type")?.includes("ndjson")) throw new Error(`the answer was HTTP ${reply.status}`);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read().catch(away)).done;) {
    const lines = piece.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines.map(parse)) {
      if ("problem" in line) throw Object.assign(new Error(line.problem), { status: reply.status });
      yield line;
    }
  }
}

export async function request(task, body = {}, signal = undefined) {
  const [answer] = await Array.fromAsync(answerTo(task, body, signal));
  if (!answer) throw new Error("Tocsin does not answer");
  return answer;
}

/** Gives a function that returns a fresh signal, and ends the one that it gave before. */
export function newest(outer) {
  let last = new AbortController();
  return () => {
    last.abort();
    last = new AbortController();
    return AbortSignal.any([outer, last.signal]);
  };
}
