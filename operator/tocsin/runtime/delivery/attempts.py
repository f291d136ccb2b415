"""One firing, from its first attempt to its end: retries, its result, the dead letter, and being kept."""

import asyncio
import random
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial

import msgspec
import structlog

from tocsin.core.errors import NO_RESULT, REPLY_BYTES, ActionFailed, ActionResult, EventRejected, describe
from tocsin.core.event import Firing
from tocsin.core.note import Note
from tocsin.core.times import SECOND, Micros
from tocsin.resources.models.trigger import Trigger
from tocsin.runtime.delivery import made_events
from tocsin.runtime.delivery.context import DeliveryContext
from tocsin.runtime.delivery.failed import FailedFirings, Failure
from tocsin.runtime.delivery.halting import Halting
from tocsin.runtime.delivery.made_events import INTERRUPTED, Ending
from tocsin.runtime.delivery.pending import Attempts, Pending, Progress, Target, with_reply
from tocsin.runtime.delivery.publications import Publications
from tocsin.runtime.delivery.rate_gate import Gate, KeyGate, RateGate
from tocsin.runtime.delivery.spools.firing_log import DEAD_LETTER, SUCCEEDED, SUPERSEDED, FiringLog
from tocsin.runtime.journal.entries import PROGRESS
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.telemetry.history import History, ended_early_note, failed_again
from tocsin.runtime.telemetry.recurring import Recurring
from tocsin.triggers.framework.launcher import Rest

log = structlog.get_logger()

_LONGEST_ERROR = 1000


async def _until_interrupted(work: Awaitable[None], pending: Pending, waits: dict[int, asyncio.Timeout]) -> None:
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as waits[id(pending)]:
                await work
    finally:
        waits.pop(id(pending), None)


class Attempter:
    def __init__(
        self,
        sensor: DeliveryContext,
        journal: Journal,
        publications: Publications,
        failed: FailedFirings,
        halting: Halting,
        history: History,
        firing_log: FiringLog,
    ) -> None:
        # The tasks whose action is running: at a stop they may finish, and the others are cancelled.
        self.acting: set[asyncio.Task[None] | None] = set()
        self.stopping = False
        self.keeping = Recurring("storing a failed firing, which stays pending meanwhile,")
        self.sensor = sensor
        self._name, self._clock = sensor.identity.name, sensor.clock
        self.journal = journal
        self.publications = publications
        self._failed = failed
        self.halting = halting
        self.history = history
        self.log = firing_log
        # By id() of the pending firing: waits to retry, and waits for a rate limit's slot, that can be cut short.
        self._pauses: dict[int, asyncio.Timeout] = {}
        self._queued: dict[int, asyncio.Timeout] = {}

    async def step(self, pending: Pending, target: Target | None, gate: Gate | None) -> float | None:
        """Make at most one attempt. Returns the seconds until the next step, or None if the firing has ended."""
        firing = pending.firing()
        is_first, pending.begun, pending.is_busy = not pending.begun, True, True
        if is_first:
            self.history.of_firings.extend(pending.notes(firing))
        if target is None:
            if pending.progress and pending.progress.under_way:
                return await self._keep(pending, firing, None, "unknown", INTERRUPTED)
            return await self._keep(pending, firing, None, "failed", "the trigger was removed from the Sensor")
        trigger = target.trigger
        if is_first and trigger.publishes:
            if error := made_events.too_many_hops(self._name, firing, trigger, self.sensor.spec.limits.hops):
                return await self._keep(pending, firing, target, "failed", error)
            may_be_reported = trigger.result and self.publications.may_have_found
            if may_be_reported and await self._ended_by_its_result(pending, firing, target):
                return None
        if pending.is_superseded and await self._gives_way(pending, firing, trigger):
            return None
        progress = pending.progress
        if progress is None:
            return await self._attempt(pending, firing, target, gate, None)
        if progress.under_way and trigger.at_least_once is False:
            await self._report_once(pending, firing, trigger, Ending("unknown", progress.action.failures, INTERRUPTED))
            return await self._keep(pending, firing, target, "unknown", INTERRUPTED)
        if progress.action.are_over(trigger):
            return await self._give_up(pending, firing, target, is_first)
        return self._wait_left(progress.action, trigger, is_first) or await self._attempt(
            pending, firing, target, gate, progress.action
        )

    async def _gives_way(self, pending: Pending, firing: Firing, trigger: Trigger) -> bool:
        await self.publications.recovered.wait()
        progress, pending.is_superseded = pending.progress, False
        if self.publications.is_unsettled(pending) or (progress and not progress.may_be_superseded(trigger)):
            return False
        self.record_early_end(firing, progress, SUPERSEDED)
        return True

    def record_early_end(self, firing: Firing, progress: Progress | None, outcome: str) -> None:
        past = progress.action if progress else Attempts()
        self.log.add(firing, outcome, past.failures, past.error)
        if target := self.sensor.targets.get(firing.trigger):
            target.counters.dropped[outcome] += 1
        self.history.add(ended_early_note(self._clock(), firing.trigger, firing.key, firing.id, outcome))

    async def _give_up(self, pending: Pending, firing: Firing, target: Target, is_first: bool) -> float | None:
        progress, dead_letter = pending.past(), target.dead_letter
        past = progress.action
        if progress.dead_letter is None:
            target.counters.given_up += 1
            await self._report_once(pending, firing, target.trigger, Ending("failed", past.failures, past.error))
        if not dead_letter:
            return await self._keep(pending, firing, target, "failed", past.error)
        if progress.dead_letter is None:
            progress.dead_letter = Attempts()
            self._save(pending)
            await self.journal.stored()
        loop_error = made_events.too_many_hops(self._name, firing, dead_letter.trigger, self.sensor.spec.limits.hops)
        if loop_error or progress.dead_letter.are_over(dead_letter.trigger):
            error = f"{past.error}; and the dlqTrigger: {loop_error or progress.dead_letter.error}"
            return await self._keep(pending, firing, target, "failed", error)
        letter = made_events.dead_letter_of(firing, target.trigger, past.error, past.failures, past.reply)
        return self._wait_left(progress.dead_letter, dead_letter.trigger, is_first) or await self._attempt(
            pending, letter, dead_letter, None, progress.dead_letter
        )

    def _wait_left(self, past: Attempts, trigger: Trigger, is_first: bool) -> float:
        """Of a wait that an earlier leader began. A clock that was set back does not lengthen it."""
        return max(0, past.next_attempt(trigger) - max(self._clock(), past.failed_at)) / SECOND if is_first else 0

    async def _attempt(
        self, pending: Pending, firing: Firing, target: Target, gate: Gate | None, past: Attempts | None
    ) -> float | None:
        if isinstance(gate, KeyGate) and (wait := gate.seconds_until_slot(pending.key)):
            return wait
        await self._clear_to_start(pending, target.trigger, gate, is_retry=bool(past and past.failures))
        if pending.has_ended:
            return None
        action = partial(target.performer.perform, firing)
        return await self.see_through(pending, firing, target, self._clock(), action, past)

    async def see_through(
        self,
        pending: Pending,
        firing: Firing,
        target: Target,
        started: Micros,
        action: Rest,
        past: Attempts | None = None,
    ) -> float | None:
        """An attempt that may start, or has. Returns what `step` does."""
        trigger, number, is_dead_letter = target.trigger, past.failures + 1 if past else 1, firing.id != pending.id
        node = f"dead-letter/{pending.trigger}" if is_dead_letter else f"trigger/{pending.trigger}"
        has_result = trigger.result and not is_dead_letter
        self.acting.add(task := asyncio.current_task())
        try:
            outcome = await self._act(pending, firing, target, started, action)
            ended = self._clock()
            target.counters.action_time.observe((ended - started) / SECOND)
            if not isinstance(outcome, ActionFailed):
                if has_result:
                    await self._report(pending, firing, trigger, Ending("succeeded", number, None, outcome))
                    ended = self._clock()
                self.history.add(
                    Note(ended, node, "succeeded", pending.key, None, "", f"attempt {number}", (), pending.id)
                )
                if is_dead_letter:
                    own = pending.past().action
                    self.log.add(pending.firing(), DEAD_LETTER, own.failures, own.error)
                else:
                    self.log.add(firing, SUCCEEDED, number, "", ended)
                return None
            draw = round(random.random(), 4)
            error, pause = str(outcome)[:_LONGEST_ERROR], trigger.wait_after(number, outcome, draw)
            # Before the failure is journalled, so that a crash repeats the action and does not lose what it gave.
            if has_result and pause is None:
                await self._report_once(pending, firing, trigger, Ending("failed", number, error, outcome.result))
        finally:
            self.acting.discard(task)
        progress = pending.past()
        past = past or progress.action
        past.failures, past.error, past.reply, past.failed_at = number, error, outcome.reply, self._clock()
        past.not_before = past.failed_at + int((pause or 0) * SECOND)
        past.draw, past.retry_after = draw, outcome.retry_after if pause else 0
        past.stopped = pause is None and (number < trigger.attempts or progress.reported)
        progress.under_way = False
        self._save(pending)
        self._note(node, "failed", pending, with_reply(f"attempt {number} of {trigger.attempts}: {error}", past.reply))
        attempt = f"{number}/{trigger.attempts}"
        log.warning("an attempt failed", trigger=trigger.template.name, firing=pending.id, attempt=attempt, error=error)
        return 0 if pending.is_superseded and not is_dead_letter else pause or 0

    async def pause(self, seconds: float) -> None:
        if seconds:
            if self.stopping:
                raise asyncio.CancelledError
            await asyncio.sleep(seconds)

    async def wait_to_retry(self, pending: Pending, seconds: float) -> None:
        if seconds:
            await _until_interrupted(self.pause(seconds), pending, self._pauses)

    def interrupt(self, pending: Pending, keeps_its_slot: bool) -> None:
        """End its wait to retry and, unless it `keeps_its_slot`, its wait for the rate limit."""
        wait = self._pauses.pop(id(pending), None)
        if wait := wait or (None if keeps_its_slot else self._queued.pop(id(pending), None)):
            wait.reschedule(0)

    async def _clear_to_start(self, pending: Pending, trigger: Trigger, gate: Gate | None, is_retry: bool) -> None:
        once_only = trigger.runs_once_only
        if self.stopping:
            raise asyncio.CancelledError
        if self.halting.halt:
            pending.is_busy = False
            await self.halting.running.wait()
            pending.is_busy = True
            if pending.has_ended:
                return
        if (
            isinstance(gate, RateGate)
            and not once_only
            and (gate.take_slot_left() or (not is_retry and gate.enter_at_once()))
        ):
            gate = None
        if not (gate or once_only or is_retry):
            await self.journal.permit()
            return

        def announce() -> bool:
            pending.is_busy = True
            if once_only and not pending.has_ended:
                pending.past().under_way = True
                self._save(pending)
            return once_only or is_retry

        try:
            if isinstance(gate, RateGate):
                pending.is_busy = False
                await _until_interrupted(gate.enter(announce), pending, self._queued)
                if pending.has_ended and pending.is_busy:
                    gate.leave_slot()
            else:
                announce()
                await (gate.enter(pending.key) if gate else self.journal.stored())
            await self.journal.permit()
        except asyncio.CancelledError:
            if pending.progress and pending.progress.under_way:
                # It never started, so the next leader may run it.
                pending.progress.under_way = False
                self._save(pending)
            raise

    async def _act(
        self, pending: Pending, firing: Firing, target: Target, started: Micros, action: Rest
    ) -> ActionResult | ActionFailed:
        counters = target.counters
        try:
            result = await action()
            if emit := target.trigger.template.emit:
                event = made_events.emitted_event(self._name, emit, firing, result.value, started)
                await self.publications.publish(pending, event)
                result = NO_RESULT
        except Exception as error:
            counters.note_failure(describe(error), started)
            return error if isinstance(error, ActionFailed) else ActionFailed(describe(error))
        else:
            counters.succeeded += 1
            counters.event_to_action.observe(max(0, started - firing.time) / SECOND)
            return result

    async def _report(self, pending: Pending, firing: Firing, trigger: Trigger, ending: Ending) -> None:
        assert trigger.result
        # A stream's own limit on a message may be lower than the bus's.
        name = trigger.result.event_name
        for limit in (made_events.result_limit(trigger.result, self.sensor.bus.max_payload), 0):
            event = made_events.result_event(self._name, name, firing, ending, limit, self._clock())
            try:
                return await self.publications.publish(pending, event)
            except EventRejected as rejected:
                cause = rejected
        self.sensor.counters.passed_over[cause.reason] += 1
        log.error("the bus refused a firing's result", trigger=pending.trigger, firing=pending.id, cause=str(cause))
        return None

    async def _report_once(self, pending: Pending, firing: Firing, trigger: Trigger, ending: Ending) -> None:
        """For a firing that goes on, to its dead letter or to being kept."""
        if trigger.result and not pending.past().reported:
            await self._report(pending, firing, trigger, ending)
            self._mark_reported(pending)

    def _mark_reported(self, pending: Pending) -> None:
        pending.past().reported = True
        self._save(pending)
        self.publications.settled(pending)

    async def _ended_by_its_result(self, pending: Pending, firing: Firing, target: Target) -> bool:
        """A result that an earlier leader published is the firing's ending. True if nothing is left to do."""
        data = await self.publications.found(made_events.result_id(firing))
        if data is None or (pending.progress and pending.progress.reported):
            return False
        ending = made_events.ending_in(data)
        if ending.outcome == "succeeded":
            self._note(f"trigger/{pending.trigger}", "succeeded", pending, f"attempt {ending.attempts}")
            self.log.add(firing, SUCCEEDED, ending.attempts)
            return True
        progress = pending.past()
        if ending.outcome == "failed":
            body = (ending.result.value or {}).get("body") or ""
            reply = body if isinstance(body, str) else msgspec.json.encode(body).decode()
            progress.action = Attempts(ending.attempts, ending.error or "", reply=reply[:REPLY_BYTES], stopped=True)
            progress.under_way = False
        self._mark_reported(pending)
        return False

    async def _keep(
        self, pending: Pending, firing: Firing, target: Target | None, outcome: str, error: str
    ) -> float | None:
        past = pending.past().action
        failure = Failure(firing, outcome, error, past.failures, self._clock(), reply=past.reply)
        # Were its last failure not journalled, a restart could run it to success and leave it listed as failed.
        await self.journal.stored()
        while True:
            await self.journal.permit()
            with self.keeping.attempt():
                await self._failed.keep(failure)
                break
            await self.pause(1)
        if target:
            target.counters.kept += 1
        self._note(
            f"trigger/{pending.trigger}", "kept", pending, failed_again(firing.retried) + with_reply(error, past.reply)
        )
        log.error("a firing failed for good, and is kept", trigger=pending.trigger, firing=pending.id, error=error)
        self.log.add(firing, outcome, past.failures, error)
        self.halting.kept(failure)
        return None

    def _save(self, pending: Pending) -> None:
        self.journal.put(PROGRESS + pending.id, pending.progress)

    def _note(self, node: str, outcome: str, pending: Pending, detail: str) -> None:
        self.history.add(Note(self._clock(), node, outcome, pending.key, None, "", detail, (), pending.id))
