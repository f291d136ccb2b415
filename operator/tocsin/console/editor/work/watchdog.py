"""Ends a worker that overruns. A trial looks at its bounds between events, but timers alone can run on without end."""

import os
import resource
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tocsin.console.editor.messages import OUT_OF_MEMORY, OUT_OF_TIME

_LOOK_SECONDS = 0.25


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@contextmanager
def watched(seconds: float, memory: float) -> Iterator[None]:
    """An exception would not do: the engine takes any for the fault of one event, and goes on."""
    deadline = time.monotonic() + seconds

    def look(*_: object) -> None:
        if peak_memory() > memory:
            os._exit(OUT_OF_MEMORY)
        if time.monotonic() > deadline:
            os._exit(OUT_OF_TIME)

    signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, _LOOK_SECONDS, _LOOK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
