"""The child processes of one language, which every Sensor of this process shares in turns.

A quick turn takes a batch of events, and ends after a few milliseconds. If one event takes much longer, the worker ends
itself, and the script goes on in slow turns, which take one event each and give it the full time. Slow turns may hold
only some of the workers, so quick scripts never wait behind slow ones.
"""

import asyncio
import atexit
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, lru_cache

from tocsin.core.errors import EvaluationError
from tocsin.languages.scripts.process import ScriptProcess
from tocsin.languages.scripts.worker import CPU_SECONDS, OUT_OF_MEMORY, QUICK, QUICK_CPU_SECONDS, SEPARATOR, SLOW

MOST_WORKERS = 4
MOST_SLOW = 2
_STOPPED: dict[int, str] = {
    -signal.SIGPROF: f"the script was stopped: it took more than {CPU_SECONDS} s of CPU time",
    -signal.SIGABRT: OUT_OF_MEMORY,
    -signal.SIGSEGV: "the script ran out of stack or memory",
}


class _Killed(EvaluationError):
    """Something else ended the worker. That says nothing about the event, which gets a second try."""


class Workers:
    """`text` and data are JSON, and replies are as worker.py writes them. Workers start when they are first needed."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._idle: list[ScriptProcess] = []
        self._busy = 0
        self._first_script, self._has_several_scripts = b"", False
        self._blocking = threading.Lock()
        atexit.register(self._stop_idle)

    async def quick_turn(self, text: bytes, batch: Sequence[bytes]) -> list[bytes]:
        """The replies for the start of the batch. None at all means that the script needs slow turns."""
        try:
            replies, _ = await self._turn(QUICK, text, SEPARATOR.join(batch))
        except EvaluationError:
            return []
        return replies.split(SEPARATOR)

    async def slow_turn(self, text: bytes, data: bytes) -> tuple[bytes, bool]:
        """The reply, and whether it came soon enough for a quick turn."""
        with suppress(_Killed):
            return await self._turn(SLOW, text, data)
        return await self._turn(SLOW, text, data)

    def blocking_turn(self, text: bytes, data: bytes) -> bytes:
        """A slow turn for callers that have no event loop to hold up."""
        with suppress(_Killed):
            return self._blocking_turn(text, data)
        return self._blocking_turn(text, data)

    def _blocking_turn(self, text: bytes, data: bytes) -> bytes:
        with self._blocking, self._worker(SLOW) as worker:
            return self._reply(worker, worker.ask_blocking(_request(SLOW, text, data)))

    async def _turn(self, pace: bytes, text: bytes, data: bytes) -> tuple[bytes, bool]:
        loop = asyncio.get_running_loop()
        places, slow_places = _places(self, loop)
        async with slow_places if pace == SLOW else nullcontext(), places:
            with self._worker(pace) as worker:
                self._keep_a_spare(text)
                began = loop.time()
                reply = self._reply(worker, await worker.ask(_request(pace, text, data)))
        return reply, loop.time() - began < QUICK_CPU_SECONDS

    def _reply(self, worker: ScriptProcess, line: bytes | None) -> bytes:
        if line is not None:
            return line
        if (status := worker.stop()) in _STOPPED:
            raise EvaluationError(_STOPPED[status])
        # Whatever killed it may have killed those that the second try would go to.
        self._stop_idle()
        raise _Killed(f"the process that runs {self._language} scripts ended unexpectedly (status {status})")

    def _keep_a_spare(self, text: bytes) -> None:
        """Or a script would wait for a process to start whenever another had run away with the only one."""
        self._first_script = self._first_script or text
        self._has_several_scripts |= text != self._first_script
        if self._has_several_scripts and not self._idle and self._busy < MOST_WORKERS:
            with suppress(EvaluationError):
                self._idle.append(ScriptProcess(self._language))

    @contextmanager
    def _worker(self, pace: bytes) -> Iterator[ScriptProcess]:
        try:
            # The last one has just worked, and the first may still be starting.
            worker = self._idle.pop(0 if pace == SLOW else -1)
        except IndexError:
            worker = ScriptProcess(self._language)
        self._busy += 1
        try:
            yield worker
        except BaseException:
            worker.stop()  # its late answer would be taken for the next request's
            raise
        finally:
            self._busy -= 1
        self._idle.append(worker)

    def _stop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().stop()


workers_of = cache(Workers)


@lru_cache(maxsize=16)
def _places(_workers: Workers, _loop: asyncio.AbstractEventLoop) -> tuple[asyncio.Semaphore, asyncio.Semaphore]:
    """First come, first served. A semaphore belongs to one loop."""
    return asyncio.Semaphore(MOST_WORKERS), asyncio.Semaphore(MOST_SLOW)


def _request(pace: bytes, text: bytes, data: bytes) -> bytes:
    return b"\n".join((pace, text, data, b""))
