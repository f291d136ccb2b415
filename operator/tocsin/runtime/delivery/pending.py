"""A firing that has not ended, and the trigger that it is for."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import msgspec

from tocsin.core.errors import ActionResult
from tocsin.core.event import Firing
from tocsin.core.note import Note
from tocsin.core.times import SECOND, Micros
from tocsin.resources.models.trigger import Trigger
from tocsin.runtime.telemetry.counters import TriggerCounters
from tocsin.runtime.telemetry.history import fired_note
from tocsin.triggers.framework.launcher import Rest

decode_entry = msgspec.json.Decoder(tuple[int, Firing]).decode


def firing_in(entry: bytes) -> Firing:
    return decode_entry(entry)[1]


def with_reply(error: str, reply: str) -> str:
    return f"{error}: {reply.strip()}" if reply.strip() else error


class Launches(Protocol):
    """See triggers/framework/launcher.py."""

    wake: asyncio.Event

    async def launch(self, firings: Sequence[Firing]) -> None: ...

    def collect(self) -> tuple[list[tuple[Firing, ActionResult]], list[tuple[Firing, Rest]]]: ...

    def abandon(self) -> None: ...


class Performs(Protocol):
    async def perform(self, firing: Firing) -> ActionResult: ...

    def launcher(self) -> Launches | None: ...

    async def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Target:
    """A trigger as it now stands, ready to be run."""

    trigger: Trigger
    performer: Performs
    counters: TriggerCounters
    dead_letter: "Target | None" = None


class Attempts(msgspec.Struct, omit_defaults=True):
    failures: int = 0
    error: str = ""
    not_before: Micros = 0
    failed_at: Micros = 0
    # The start of the receiver's own words. They never go into a log or a status.
    reply: str = ""
    # No attempt follows, however many the trigger allows.
    stopped: bool = False
    # What the wait was worked out from, so that an edit can work it out again. The first release left them out.
    draw: float | None = None
    retry_after: float = 0

    def next_attempt(self, trigger: Trigger) -> Micros:
        """By the trigger as it now stands. 0 if a person has ended the wait."""
        if not self.not_before:
            return 0
        wait = trigger.wait(self.failures, 1 if self.draw is None else self.draw, self.retry_after)
        due = self.failed_at + int(wait * SECOND)
        if self.draw is None:
            return min(self.not_before, due) if self.failed_at else self.not_before
        return due

    def are_over(self, trigger: Trigger) -> bool:
        return self.stopped or self.failures >= trigger.attempts


class Progress(msgspec.Struct, omit_defaults=True):
    """Journalled once a firing's delivery has a past."""

    action: Attempts = msgspec.field(default_factory=Attempts)
    dead_letter: Attempts | None = None
    # An attempt that must never be repeated may have started.
    under_way: bool = False
    # Its result is on the bus.
    reported: bool = False

    @property
    def latest(self) -> Attempts:
        return self.dead_letter or self.action

    def may_be_superseded(self, trigger: Trigger | None) -> bool:
        """Not once it has an outcome of its own to report."""
        return bool(trigger and not (self.under_way or self.dead_letter or self.action.are_over(trigger)))


class Pending(msgspec.Struct, gc=False):
    """A journalled firing. It stays encoded while it waits, which takes a fraction of the memory."""

    id: str
    trigger: str
    key: str
    entry: bytes
    progress: Progress | None = None
    # This leader has begun on it, so any wait that it was restored with has been served.
    begun: bool = False
    # An earlier leader may have begun on it.
    is_restored: bool = False
    # It is being acted on, so nothing can end it early just now.
    is_busy: bool = False
    # It ends in place of its next attempt.
    is_superseded: bool = False
    has_ended: bool = False
    # When its first attempt began, if that was in a batch.
    started: Micros = 0

    @property
    def is_new(self) -> bool:
        """Whether nothing has happened to it but the wait for its turn."""
        return not (self.begun or self.progress or self.is_superseded or self.has_ended)

    @property
    def order(self) -> int:
        return int(self.entry[1 : self.entry.index(b",")])

    def firing(self) -> Firing:
        return decode_entry(self.entry)[1]

    def past(self) -> Progress:
        self.progress = self.progress or Progress()
        return self.progress

    def notes(self, firing: Firing) -> list[Note]:
        """What its journal entries tell of its steps so far."""
        notes = [fired_note(firing)]
        if progress := self.progress:
            for kind, past in (("trigger", progress.action), ("dead-letter", progress.dead_letter)):
                if past and past.failures:
                    time, detail = (
                        past.failed_at or firing.time,
                        with_reply(f"attempt {past.failures}: {past.error}", past.reply),
                    )
                    notes.append(
                        Note(time, f"{kind}/{self.trigger}", "failed", self.key, None, "", detail, (), self.id)
                    )
        return notes
