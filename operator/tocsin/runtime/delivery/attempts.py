"""One firing, from its first attempt to its end: retries, the rate limit, the dead letter, and being kept."""

import asyncio
import hashlib
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import msgspec
import structlog

from tocsin.core.clock import Clock
from tocsin.core.errors import ActionFailed, describe
from tocsin.core.event import Event, Firing
from tocsin.core.note import Note
from tocsin.core.times import HOUR, SECOND, Micros
from tocsin.resources.models.trigger import FAILURE, Trigger
from tocsin.runtime.delivery.failed import FailedFirings, Failure
from tocsin.runtime.delivery.rate_gate import RateGate
from tocsin.runtime.journal.changes import Ledger
from tocsin.runtime.telemetry.counters import TriggerCounters
from tocsin.runtime.telemetry.recurring import Chore

log = structlog.get_logger()

PROGRESS_PREFIX = "@attempts/"
_LONGEST_ERROR = 1000
_MOST_RECENT = 2000
_LONGEST_RETRY_AFTER = 24 * HOUR / SECOND


class Performs(Protocol):
    async def perform(self, firing: Firing) -> None: ...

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


class Progress(msgspec.Struct, omit_defaults=True):
    """Journalled once a firing's delivery has a past."""

    action: Attempts = msgspec.field(default_factory=Attempts)
    dead_letter: Attempts | None = None
    # An attempt that must never be repeated may have started.
    under_way: bool = False


class Pending(msgspec.Struct, gc=False):
    """A journalled firing that has not ended. It stays encoded while it waits, which takes a fraction of the memory."""

    id: str
    trigger: str
    key: str
    entry: bytes
    progress: Progress | None = None


class Courier:
    def __init__(
        self,
        ledger: Ledger,
        failed: FailedFirings,
        notes: deque[Note],
        clock: Clock,
        on_kept: Callable[[Failure], None],
    ) -> None:
        # The tasks whose action is running: at a stop they may finish, and the others are cancelled.
        self.acting: set[asyncio.Task[None] | None] = set()
        self.stopping = False
        # Cleared while errorOnFailedRound halts the Sensor.
        self.allowed = asyncio.Event()
        self.allowed.set()
        self.keeping = Chore("storing a failed firing, which stays pending meanwhile,")
        # The notes on firings and their attempts alone, which a flood of events would soon push out of `notes`.
        self.recent: deque[Note] = deque(maxlen=min(notes.maxlen or 0, _MOST_RECENT))
        self._ledger = ledger
        self._failed = failed
        self._notes = notes
        self._clock = clock
        self._on_kept = on_kept

    async def deliver(self, pending: Pending, firing: Firing, target: Target | None, gate: RateGate | None) -> None:
        """Returns once the firing has succeeded or has been kept."""
        causes = tuple([event.id for event in firing.events.values()])
        self.recent.append(
            Note(firing.time, f"trigger/{firing.trigger}", "fired", firing.key, None, "", "", causes, firing.id)
        )
        if pending.progress and pending.progress.under_way and (not target or target.trigger.at_least_once is False):
            error = "the process ended while the action may have been under way, and atLeastOnce is false"
            await self._keep(pending, firing, target, "unknown", error)
        elif target is None:
            await self._keep(pending, firing, target, "failed", "the trigger was removed from the Sensor")
        elif not await self._try(pending, firing, target, gate):
            await self._give_up(pending, firing, target)

    async def _give_up(self, pending: Pending, firing: Firing, target: Target) -> None:
        progress = _progress_of(pending)
        error = progress.action.error
        if progress.dead_letter is None:
            target.counters.given_up += 1
        if target.dead_letter:
            progress.dead_letter = progress.dead_letter or Attempts()
            self._save(pending)
            await self._ledger.stored()
            if await self._try(pending, _dead_letter_of(firing, progress.action), target.dead_letter, None, dead=True):
                return
            error = f"{error}; and the dlqTrigger: {progress.dead_letter.error}"
        await self._keep(pending, firing, target, "failed", error)

    async def _try(
        self, pending: Pending, firing: Firing, target: Target, gate: RateGate | None, dead: bool = False
    ) -> bool:
        """Make the attempts that are left. True if one succeeds."""
        retry = target.trigger.retry_strategy
        allowed = retry.attempts if retry else 1
        node = f"dead-letter/{pending.trigger}" if dead else f"trigger/{pending.trigger}"
        past = pending.progress and (pending.progress.dead_letter if dead else pending.progress.action)
        while not past or past.failures < allowed:
            if past and (wait := past.not_before - self._clock()) > 0:
                await self._pause(wait / SECOND)
            await self._clear_to_start(pending, target, gate, is_retry=bool(past and past.failures))
            failure = await self._act(firing, target)
            if failure is None:
                self._note(node, "succeeded", pending, f"attempt {past.failures + 1}" if past else "attempt 1")
                return True
            progress = _progress_of(pending)
            past = past or progress.action
            progress.under_way = False
            past.failures += 1
            past.error = str(failure)[:_LONGEST_ERROR]
            pause = retry.wait(past.failures, random.random()) if retry else 0
            past.not_before = self._clock() + int(max(pause, min(failure.retry_after, _LONGEST_RETRY_AFTER)) * SECOND)
            self._save(pending)
            self._note(node, "failed", pending, f"attempt {past.failures} of {allowed}: {past.error}")
            log.warning(
                "an attempt failed",
                trigger=target.trigger.template.name,
                firing=pending.id,
                attempt=f"{past.failures}/{allowed}",
                error=past.error,
            )
        return False

    async def _pause(self, seconds: float) -> None:
        if self.stopping:
            raise asyncio.CancelledError
        await asyncio.sleep(seconds)

    async def _clear_to_start(self, pending: Pending, target: Target, gate: RateGate | None, is_retry: bool) -> None:
        once_only = target.trigger.at_least_once is False
        if self.stopping:
            raise asyncio.CancelledError
        await self.allowed.wait()
        if not (gate or once_only or is_retry):
            await self._ledger.permit()
            return

        async def announce() -> None:
            if once_only:
                _progress_of(pending).under_way = True
                self._save(pending)
            await self._ledger.stored()

        try:
            await (gate.enter(announce) if gate else announce())
            await self._ledger.permit()
        except asyncio.CancelledError:
            if pending.progress and pending.progress.under_way:
                # It never started, so the next leader may run it.
                pending.progress.under_way = False
                self._save(pending)
            raise

    async def _act(self, firing: Firing, target: Target) -> ActionFailed | None:
        counters, task, started = target.counters, asyncio.current_task(), self._clock()
        self.acting.add(task)
        try:
            await target.performer.perform(firing)
        except Exception as error:
            counters.failed_attempts += 1
            return error if isinstance(error, ActionFailed) else ActionFailed(describe(error))
        else:
            counters.succeeded += 1
            counters.event_to_action.observe(max(0, started - firing.time) / SECOND)
            return None
        finally:
            self.acting.discard(task)
            counters.action_time.observe((self._clock() - started) / SECOND)

    async def _keep(self, pending: Pending, firing: Firing, target: Target | None, outcome: str, error: str) -> None:
        failure = Failure(firing, outcome, error, _progress_of(pending).action.failures, self._clock())
        # Were its last failure not journalled, a restart could run it to success and leave it listed as failed.
        await self._ledger.stored()
        while True:
            await self._ledger.permit()
            with self.keeping.attempt():
                await self._failed.keep(failure)
                break
            await self._pause(1)
        if target:
            target.counters.kept += 1
        self._note(f"trigger/{pending.trigger}", "kept", pending, error)
        log.error("a firing failed for good, and is kept", trigger=pending.trigger, firing=pending.id, error=error)
        self._on_kept(failure)

    def _save(self, pending: Pending) -> None:
        self._ledger.put(PROGRESS_PREFIX + pending.id, pending.progress)

    def _note(self, node: str, outcome: str, pending: Pending, detail: str) -> None:
        note = Note(self._clock(), node, outcome, pending.key, None, "", detail, (), pending.id)
        self._notes.append(note)
        self.recent.append(note)


def _progress_of(pending: Pending) -> Progress:
    pending.progress = pending.progress or Progress()
    return pending.progress


def _dead_letter_of(firing: Firing, attempts: Attempts) -> Firing:
    own_id = hashlib.sha256(f"dead-letter/{firing.id}".encode()).hexdigest()[:32]
    data = {"trigger": firing.trigger, "error": attempts.error, "attempts": attempts.failures, "firing": firing.id}
    failure = Event(own_id, "tocsin", firing.trigger, "failure", firing.time, data)
    return Firing(own_id, firing.trigger, firing.key, firing.time, firing.events | {FAILURE: failure})
