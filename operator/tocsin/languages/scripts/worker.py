"""The child process of script_process.

A request is two lines of JSON: a script's text, and the data, which is left empty to only compile.
The reply is one line: OK and the result, or an error's message.
"""

import os
import resource
import signal
import sys
from collections.abc import Callable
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


def _answer(load: Callable[[bytes], Script], text: bytes, data: bytes) -> bytes:
    try:
        script = load(text)
        result = script(data) if data.strip() else b""
    except TocsinError as error:
        return msgspec.json.encode(str(error)[:500])
    except MemoryError:
        os.abort()  # what the interpreter holds is in doubt, so it is replaced
    if len(result) > MAX_RESULT:
        return msgspec.json.encode(f"the script's result is larger than {MAX_RESULT // 2**20} MiB")
    return OK + result


def main(language: str) -> None:
    compile_script = import_module(f"tocsin.languages.scripts.{language}_sandbox").compile_script
    load = lru_cache(maxsize=256)(lambda line: compile_script(msgspec.json.decode(line)))
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    _confine()
    while text := requests.readline():
        data = requests.readline()
        # The signal's default action ends the process, even inside C code.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS + len(data) * _CPU_SECONDS_PER_BYTE)
        reply = _answer(load, text, data)
        signal.setitimer(signal.ITIMER_PROF, 0)
        replies.write(reply + b"\n")
        replies.flush()


if __name__ == "__main__":
    main(sys.argv[1])
