"""errorOnFailedRound: a Sensor stops at a firing that failed for good, until someone retries or drops it."""

from collections.abc import Mapping

import msgspec
import structlog

from tocsin.core.waiting import Flag
from tocsin.runtime.delivery.failed import Failure
from tocsin.runtime.journal.entries import HALT
from tocsin.runtime.journal.journal import Journal

log = structlog.get_logger()


class Halt(msgspec.Struct, frozen=True):
    generation: int
    firing: str
    trigger: str
    error: str


class Halting:
    def __init__(self, journal: Journal, generation: int, is_wanted: bool) -> None:
        self.halt: Halt | None = None
        self.running = Flag()
        self.running.set()
        self._journal = journal
        self._generation = generation
        self._is_wanted = is_wanted

    def restore(self, entries: Mapping[str, bytes]) -> None:
        if HALT in entries:
            halt = msgspec.json.decode(entries[HALT], type=Halt)
            self._set(halt if self._is_wanted and halt.generation == self._generation else None)

    def kept(self, failure: Failure) -> None:
        if self._is_wanted and not self.halt:
            firing = failure.firing
            self._set(Halt(self._generation, firing.id, firing.trigger, failure.error))
            log.error("halted, since errorOnFailedRound is set: retry or drop the failed firing", firing=firing.id)

    def resume(self) -> None:
        self._set(None)

    def _set(self, halt: Halt | None) -> None:
        self.halt = halt
        self._journal.put(HALT, halt)
        if halt:
            self.running.clear()
        else:
            self.running.set()
            self._journal.wake.set()
