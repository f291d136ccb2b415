"""A worker's loop. To each request it writes the lines of the answer, and an empty one. It ends with its input."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from traceback import extract_tb

import msgspec

from tocsin.console.editor.messages import Brief, Request
from tocsin.console.editor.work import forms, probing, results, suites
from tocsin.console.editor.work.drafts import Drafts
from tocsin.console.editor.work.trial import MOST_MEMORY, MOST_SECONDS, Trial
from tocsin.console.editor.work.watchdog import watched
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError

_TRIAL_NICENESS = 5
# So that a trial meets its own bounds first, and still gives a result.
_LEEWAY = 1.5
_OTHER_SECONDS = 60


class _Desk:
    def __init__(self) -> None:
        self._drafts = Drafts(Brief("default"))
        self._prober = probing.Prober()
        self._trial: Trial | None = None

    def lines(self, request: Request) -> Iterator[Line]:
        if request.brief:
            self._drafts = Drafts(request.brief)
        if request.task != "try":
            yield self._answer(request)
            return
        assert request.supply
        os.nice(_TRIAL_NICENESS)
        # What a trial keeps is many small objects with no cycles.
        gc.disable()
        self._trial = Trial(self._drafts, request.given["text"])
        yield from self._trial.run(request.supply, request.given)
        yield results.summary(self._trial)

    def _answer(self, request: Request) -> Line:
        drafts, given, trial = self._drafts, request.given, self._trial
        match request.task:
            case "warm":
                return drafts.check(drafts.open()["text"], None)
            case "forms":
                return forms.described()
            case "open":
                return drafts.open()
            case "check":
                return drafts.check(given["text"], given.get("value"))
            case "export":
                return drafts.export(given["text"])
            case "save":
                return {"file": drafts.saved(given["text"])}
            case "probe" if request.supply:
                return {"samples": self._prober.samples(drafts, given["spec"], given["names"], request.supply)}
            case "evaluate":
                return probing.evaluate(given["language"], given["text"], given["sample"])
            case "firings" if trial:
                return results.firings(trial, given["changes"], given["start"], given["limit"])
            case "firing" if trial:
                return results.firing(trial, given["row"])
            case "keys" if trial:
                return results.keys(trial, given["filter"], given["limit"])
            case "key" if trial:
                return results.key(trial, given["key"])
            case "test" if trial:
                return suites.suite(trial, given)
        raise TocsinError("there is no such request")


def main() -> None:
    # Ctrl-C is for the parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    desk, decode = _Desk(), msgspec.json.Decoder(Request).decode

    def send(line: bytes) -> None:
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()

    for request in map(decode, sys.stdin.buffer):
        try:
            with watched(_LEEWAY * MOST_SECONDS if request.task == "try" else _OTHER_SECONDS, _LEEWAY * MOST_MEMORY):
                for line in desk.lines(request):
                    send(msgspec.json.encode(line))
        except TocsinError as error:
            send(msgspec.json.encode({"problem": str(error)}))
        except Exception as error:
            # Where it happened, but not its words, which could quote a hidden value.
            frame = extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            send(msgspec.json.encode({"problem": f"the editor failed ({cause}): please report this"}))
        send(b"")


if __name__ == "__main__":
    main()
