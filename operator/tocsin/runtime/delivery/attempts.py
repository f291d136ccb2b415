"""One firing, from its first attempt to its end: retries, the rate limit, the dead letter, and being kept."""

import asyncio
import hashlib
import random

import structlog

from tocsin.core.clock import Clock
from tocsin.core.errors import ActionFailed, describe
from tocsin.core.event import Event, Firing
from tocsin.core.note import Note
from tocsin.core.times import HOUR, SECOND
from tocsin.resources.models.trigger import FAILURE
from tocsin.runtime.delivery.failed import FailedFirings, Failure
from tocsin.runtime.delivery.halting import Halting
from tocsin.runtime.delivery.pending import Attempts, Pending, Target
from tocsin.runtime.delivery.rate_gate import RateGate
from tocsin.runtime.journal.entries import PROGRESS
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.telemetry.history import History
from tocsin.runtime.telemetry.recurring import Recurring

log = structlog.get_logger()

_LONGEST_ERROR = 1000
_LONGEST_RETRY_AFTER = 24 * HOUR / SECOND
_INTERRUPTED = "the process ended while the action may have been under way, and atLeastOnce is false"


class Attempter:
    def __init__(
        self, journal: Journal, failed: FailedFirings, halting: Halting, history: History, clock: Clock
    ) -> None:
        # The tasks whose action is running: at a stop they may finish, and the others are cancelled.
        self.acting: set[asyncio.Task[None] | None] = set()
        self.stopping = False
        self.keeping = Recurring("storing a failed firing, which stays pending meanwhile,")
        self._journal = journal
        self._failed = failed
        self._halting = halting
        self._history = history
        self._clock = clock

    async def step(self, pending: Pending, target: Target | None, gate: RateGate | None) -> float | None:
        """Make at most one attempt. Returns the seconds until the next step, or None if the firing has ended."""
        firing, progress = pending.firing(), pending.progress
        is_first, pending.begun = not pending.begun, True
        if is_first:
            self._history.of_firings.extend(pending.notes(firing))
        if progress and progress.under_way and (not target or target.trigger.at_least_once is False):
            return await self._keep(pending, firing, target, "unknown", _INTERRUPTED)
        if target is None:
            return await self._keep(pending, firing, target, "failed", "the trigger was removed from the Sensor")
        if progress is None:
            return await self._attempt(pending, firing, target, gate, None)
        past, to_run = progress.action, target
        if past.failures >= target.trigger.attempts:
            if progress.dead_letter is None:
                target.counters.given_up += 1
            if not target.dead_letter:
                return await self._keep(pending, firing, target, "failed", past.error)
            if progress.dead_letter is None:
                progress.dead_letter = Attempts()
                self._save(pending)
                await self._journal.stored()
            if progress.dead_letter.failures >= target.dead_letter.trigger.attempts:
                error = f"{past.error}; and the dlqTrigger: {progress.dead_letter.error}"
                return await self._keep(pending, firing, target, "failed", error)
            firing, past, to_run, gate = _dead_letter_of(firing, past), progress.dead_letter, target.dead_letter, None
        # A clock that was set back must not lengthen the wait.
        if is_first and (wait := past.not_before - max(self._clock(), past.failed_at)) > 0:
            return wait / SECOND
        return await self._attempt(pending, firing, to_run, gate, past)

    async def _attempt(
        self, pending: Pending, firing: Firing, target: Target, gate: RateGate | None, past: Attempts | None
    ) -> float | None:
        number = past.failures + 1 if past else 1
        node = f"trigger/{pending.trigger}" if firing.id == pending.id else f"dead-letter/{pending.trigger}"
        await self._clear_to_start(pending, target, gate, is_retry=number > 1)
        failure = await self._act(firing, target)
        if failure is None:
            self._note(node, "succeeded", pending, f"attempt {number}")
            return None
        trigger, progress = target.trigger, pending.past()
        pause = trigger.retry_strategy.wait(number, random.random()) if trigger.retry_strategy else 0
        pause = max(pause, min(failure.retry_after, _LONGEST_RETRY_AFTER))
        past = past or progress.action
        past.failures, past.error, past.failed_at = number, str(failure)[:_LONGEST_ERROR], self._clock()
        past.not_before = past.failed_at + int(pause * SECOND)
        progress.under_way = False
        self._save(pending)
        self._note(node, "failed", pending, f"attempt {number} of {trigger.attempts}: {past.error}")
        log.warning(
            "an attempt failed",
            trigger=trigger.template.name,
            firing=pending.id,
            attempt=f"{number}/{trigger.attempts}",
            error=past.error,
        )
        return pause if number < trigger.attempts else 0

    async def pause(self, seconds: float) -> None:
        if seconds:
            if self.stopping:
                raise asyncio.CancelledError
            await asyncio.sleep(seconds)

    async def _clear_to_start(self, pending: Pending, target: Target, gate: RateGate | None, is_retry: bool) -> None:
        once_only = target.trigger.at_least_once is False
        if self.stopping:
            raise asyncio.CancelledError
        await self._halting.running.wait()
        if not (gate or once_only or is_retry):
            await self._journal.permit()
            return

        async def announce() -> None:
            if once_only:
                pending.past().under_way = True
                self._save(pending)
            await self._journal.stored()

        try:
            await (gate.enter(announce) if gate else announce())
            await self._journal.permit()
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

    async def _keep(
        self, pending: Pending, firing: Firing, target: Target | None, outcome: str, error: str
    ) -> float | None:
        failure = Failure(firing, outcome, error, pending.past().action.failures, self._clock())
        # Were its last failure not journalled, a restart could run it to success and leave it listed as failed.
        await self._journal.stored()
        while True:
            await self._journal.permit()
            with self.keeping.attempt():
                await self._failed.keep(failure)
                break
            await self.pause(1)
        if target:
            target.counters.kept += 1
        self._note(f"trigger/{pending.trigger}", "kept", pending, error)
        log.error("a firing failed for good, and is kept", trigger=pending.trigger, firing=pending.id, error=error)
        self._halting.kept(failure)
        return None

    def _save(self, pending: Pending) -> None:
        self._journal.put(PROGRESS + pending.id, pending.progress)

    def _note(self, node: str, outcome: str, pending: Pending, detail: str) -> None:
        self._history.add(Note(self._clock(), node, outcome, pending.key, None, "", detail, (), pending.id))


def _dead_letter_of(firing: Firing, attempts: Attempts) -> Firing:
    own_id = hashlib.sha256(f"dead-letter/{firing.id}".encode()).hexdigest()[:32]
    data = {"trigger": firing.trigger, "error": attempts.error, "attempts": attempts.failures, "firing": firing.id}
    failure = Event(own_id, "tocsin", firing.trigger, "failure", firing.time, data)
    return Firing(own_id, firing.trigger, firing.key, firing.time, firing.events | {FAILURE: failure})
