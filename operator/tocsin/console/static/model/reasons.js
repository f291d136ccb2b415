// Which drops are faults, and which a working Sensor makes as a matter of course. The list is core/drops.py.

import { ask } from "../core/api.js";

let intended = null;

export async function learnReasons(signal) {
  intended ??= new Set((await ask("reasons", {}, { signal, seconds: 5 })).filter((reason) => !reason.isFault).map((reason) => reason.name));
}

export const isFault = (reason) => !intended?.has(reason);
