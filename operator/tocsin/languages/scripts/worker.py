"""The child process that runs scripts. process.py is the parent's side of the conversation.

A request is three lines: the pace, a script's text as JSON, and a batch of JSON data, left empty to only compile.
The reply is one line, which has for each item of the batch OK and the result, or an error's message as JSON.
A quick turn may answer only the start of its batch.
"""

import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib import import_module

import msgspec

from tocsin.core.errors import TocsinError

CPU_SECONDS = 1
# So that converting a large event does not use up the script's time.
_CPU_SECONDS_PER_BYTE = 2 / 2**20
MAX_MEMORY = 256 * 2**20
MAX_RESULT = 4 * 2**20
OK = b"="
QUICK, SLOW = b"quick", b"slow"
# Compact JSON has no tab.
SEPARATOR = b"\t"
# A quick turn begins no event after the first of these, and is ended by the second.
_TURN_SECONDS = 0.01
QUICK_CPU_SECONDS = 0.05
OUT_OF_MEMORY = "the script was stopped: it ran out of memory"

# From the data's JSON to the result's.
Script = Callable[[bytes], bytes]


def _confine() -> None:
    """With no descriptor to be had, no file or socket can be opened, whatever an interpreter offers."""
    os.environ.clear()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for limit in (resource.RLIMIT_NOFILE, resource.RLIMIT_CORE):
        resource.setrlimit(limit, (0, 0))
    with suppress(ValueError, OSError):  # macOS has no limit on address space
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))


def _allow(cpu_seconds: float) -> None:
    """The signal's default action ends the process, even inside C code."""
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)


def _refusal(message: object) -> bytes:
    return msgspec.json.encode(str(message)[:500])


def _answer(script: Script, data: bytes) -> bytes:
    try:
        result = script(data) if data else b""
    except TocsinError as error:
        return _refusal(error)
    return _reply(result)


def _reply(result: bytes) -> bytes:
    if len(result) > MAX_RESULT:
        return _refusal(f"the script's result is larger than {MAX_RESULT // 2**20} MiB")
    return OK + result


def _answers(script: Script, batch: list[bytes]) -> Iterator[bytes]:
    """A script may have a cheaper way through the start of a batch."""
    done = 0
    if len(batch) > 1 and (in_series := getattr(script, "in_series", None)):
        for result in in_series(batch):
            done += 1
            yield _reply(result)
    for data in batch[done:]:
        yield _answer(script, data)


def _turn(load: Callable[[bytes], Script], pace: bytes, text: bytes, batch: bytes) -> list[bytes]:
    _allow(CPU_SECONDS)
    try:
        script = load(text)
    except TocsinError as error:
        return [_refusal(error)]
    _allow(QUICK_CPU_SECONDS if pace == QUICK else CPU_SECONDS + len(batch) * _CPU_SECONDS_PER_BYTE)
    replies, deadline = [], time.monotonic() + _TURN_SECONDS
    for answer in _answers(script, batch.split(SEPARATOR)):
        replies.append(answer)
        if time.monotonic() > deadline:
            break
    return replies


def main(language: str) -> None:
    compile_script = import_module(f"tocsin.languages.scripts.{language}_sandbox").compile_script
    load = lru_cache(maxsize=256)(lambda line: compile_script(msgspec.json.decode(line)))
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    _confine()
    while pace := requests.readline().rstrip():
        try:
            answers = _turn(load, pace, requests.readline(), requests.readline().rstrip())
        except MemoryError:
            os.abort()  # what the interpreter holds is in doubt, so it is replaced
        _allow(0)
        replies.write(SEPARATOR.join(answers) + b"\n")
        replies.flush()


if __name__ == "__main__":
    main(sys.argv[1])
