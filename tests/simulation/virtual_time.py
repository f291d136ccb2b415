"""An event loop whose clock jumps to the next timer, so that minutes pass in milliseconds."""

import asyncio
import selectors

from tocsin.core.times import SECOND, parse_time

START = parse_time("2026-01-05T00:00:00Z")


class _Jumping(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        # Work takes time too, or a loop that polls the clock would never end.
        self.now += max(timeout, 0.00001)
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _Jumping()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.now


def clock():
    return START + int(asyncio.get_running_loop().time() * SECOND)


def run(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)
