"""When the garbage collector runs. Left to itself it would walk a Sensor's state again and again, to find nothing."""

import asyncio
import gc
import sys
from collections.abc import Callable

_LOOK_SECONDS = 2
# A full collection holds up those that still lead, so it waits until the heap has grown by this factor.
_GROWTH = 1.25


class Garbage:
    """A leader or a runner that has ended is a knot of cycles around all its state. Only a full collection frees it."""

    def __init__(self) -> None:
        # The heap's size at the first end since the last full collection, or 0 if there has been none.
        self._blocks = 0

    def note_an_end(self) -> None:
        self._blocks = self._blocks or sys.getallocatedblocks()

    async def keep_collecting(self, any_leads: Callable[[], bool], *, pooled: bool) -> None:
        gc.freeze()
        # A young collection takes about a millisecond for each 1,500 objects, and a pool's members all wait for it.
        gc.set_threshold(*((5000, 2, 5000) if pooled else (50_000, 20, 100)))
        gc.enable()
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if self._blocks and (not any_leads() or sys.getallocatedblocks() >= _GROWTH * self._blocks):
                self._blocks = 0
                # The tasks of what has just ended may still be winding up.
                await asyncio.sleep(_LOOK_SECONDS)
                gc.collect()


# There is one for the process, as there is one collector.
garbage = Garbage()
