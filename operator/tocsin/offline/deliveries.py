"""One Sensor's deliveries on the virtual clock: order, rate limits, retries, superseding, results and dead letters.

It follows runtime/delivery/attempts.py, without the journal. Only a trigger whose answers are known is delivered:
an `emit`, a `log` with a result, or one whose replies a test scripts. A wait is the shortest that its jitter allows.
A suspended trigger's firings stay pending.
"""

import heapq
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from msgspec import structs

from tocsin.core.errors import NO_RESULT, ActionFailed, ActionResult
from tocsin.core.event import Event, Firing
from tocsin.core.json_text import read_json
from tocsin.core.times import SECOND, Micros
from tocsin.engine.engine import NEVER
from tocsin.offline.outcomes import Fired
from tocsin.offline.replies import Answer, Reply, answer, in_turn
from tocsin.resources.models.sensor import Sensor
from tocsin.resources.models.trigger import RateLimit, Trigger
from tocsin.runtime.delivery import made_events
from tocsin.runtime.delivery.made_events import INTERRUPTED, Ending
from tocsin.triggers.framework.base import TriggerContext
from tocsin.triggers.framework.performer import Performer

# By the name of the trigger, or of the dead letter.
Script = Mapping[str, Sequence[Reply]]


@dataclass(frozen=True, slots=True)
class _Wait:
    until: Micros
    # Whether it is for a receiver's answer, which a restart cuts short.
    is_attempt: bool = False
    # Whether it is for an attempt of the trigger's own, which a newer firing may spare.
    is_optional: bool = False


# What a delivery does as it goes: wait, start a dead letter, or publish. It is sent True if a wait was cut short.
_Step = _Wait | Fired | Event
_Steps = Generator[_Step, bool | None, None]


def needs_no_script(trigger: Trigger) -> bool:
    """A plain `log` is left out: a test that scripts nothing sees no retries and no dead letters from it."""
    return bool(trigger.template.emit or (trigger.template.log and trigger.result))


class _Target:
    def __init__(self, trigger: Trigger, context: TriggerContext, script: Script) -> None:
        self.trigger, name = trigger, trigger.template.name
        self.performer = Performer(trigger.template, trigger.parameters, trigger.policy, context)
        self.is_scripted = name in script
        self.replies = in_turn(script.get(name) or [Reply.model_validate({})])
        # By key, or under "" for a limit that is not for each key.
        self.next_slots: dict[str, Micros] = {}
        # By key: the slot of a firing that was superseded while it waited for it, which its successor takes.
        self.slots_left: dict[str, Micros] = {}
        self.dead_letter = _Target(trigger.dlq_trigger, context, script) if trigger.dlq_trigger else None


@dataclass(slots=True)
class _Turns:
    """Lets `width` firings run at once, and the others in the order that they came."""

    width: int
    running: int = 0
    waiting: deque["_Job"] = field(default_factory=deque)


@dataclass(slots=True, eq=False)
class _Job:
    steps: _Steps
    # The trigger's name and the key, for each of the turns that it needs, and how many of those it has.
    needs: list[tuple[str, str]]
    fired: Fired
    held: int = 0
    is_acting: bool = False
    was_cut_short: bool = False
    # False from the start of an attempt, until it waits for another.
    may_give_way: bool = True
    is_superseded: bool = False


class Deliveries:
    def __init__(self, sensor: Sensor, context: TriggerContext, script: Script) -> None:
        self._name, self._spec = sensor.metadata.name, sensor.spec
        self._targets = {each.template.name: _Target(each, context, script) for each in sensor.spec.triggers}
        self._delivered = {
            name for name, target in self._targets.items() if target.is_scripted or needs_no_script(target.trigger)
        }
        self._turns: dict[tuple[str, str], _Turns] = {}
        self._agenda: list[tuple[Micros, int, _Job]] = []
        # With `supersede`, by the trigger's name and the key: the firings that have not ended.
        self._rivals: dict[tuple[str, str], list[_Job]] = {}
        self._order = count()
        self._now = 0
        # By errorOnFailedRound.
        self.halted = False

    @property
    def has_any(self) -> bool:
        return bool(self._delivered)

    @property
    def next_due(self) -> Micros:
        return self._agenda[0][0] if self._agenda and not self.halted else NEVER

    def accept(self, firing: Firing, now: Micros) -> Fired:
        target = self._targets[firing.trigger]
        fired = Fired(self._name, firing, target.performer)
        if target.trigger.suspend:
            return fired
        if target.trigger.publishes and self._is_refused(fired, target):
            self.halted |= self._spec.error_on_failed_round
        elif firing.trigger in self._delivered:
            self._now = max(self._now, now)
            needs = [(firing.trigger, firing.key)]
            if firing.key and target.trigger.concurrency:
                needs.append((firing.trigger, ""))
            job = _Job(self._deliver(fired, target), needs, fired)
            self._queue(job)
            if target.trigger.supersede:
                self._supersede(job)
        return fired

    def _supersede(self, new: _Job) -> None:
        rivals = self._rivals.setdefault(new.needs[0], [])
        rivals.append(new)
        for job in rivals[:-1]:
            if job.fired.time <= new.fired.time:
                job.is_superseded = True
                if job.may_give_way:
                    self._give_way(job)

    def _give_way(self, job: _Job) -> None:
        job.fired.course.outcome = "superseded"
        if job.held < len(job.needs):
            self._turns[job.needs[job.held]].waiting.remove(job)
        elif any(entry[2] is job for entry in self._agenda):
            self._agenda = sorted(entry for entry in self._agenda if entry[2] is not job)
        job.steps.close()
        self._release(job)

    def run_next(self) -> Iterator[Fired | Event]:
        """Takes the delivery that is due first as far as its next wait. Gives its dead letter and its events."""
        self._now, _, job = heapq.heappop(self._agenda)
        sent, job.was_cut_short = job.was_cut_short or None, False
        try:
            while not isinstance(step := job.steps.send(sent), _Wait):
                sent = None
                yield step
        except StopIteration:
            self._release(job)
        else:
            job.is_acting, job.may_give_way = step.is_attempt, step.is_optional
            if job.is_superseded and job.may_give_way:
                self._give_way(job)
            else:
                heapq.heappush(self._agenda, (step.until, next(self._order), job))

    def restart(self, now: Micros) -> None:
        """The journal keeps every wait, but an attempt that is under way loses its answer."""
        for _, _, job in self._agenda:
            job.was_cut_short = job.is_acting
        self._agenda = sorted((now if job.is_acting else due, order, job) for due, order, job in self._agenda)

    def _queue(self, job: _Job) -> None:
        while job.held < len(job.needs):
            need = job.needs[job.held]
            turns = self._turns.get(need) or self._turns.setdefault(need, _Turns(self._width(*need)))
            if turns.running >= turns.width:
                turns.waiting.append(job)
                return
            turns.running += 1
            job.held += 1
        heapq.heappush(self._agenda, (self._now, next(self._order), job))

    def _release(self, job: _Job) -> None:
        if job in (rivals := self._rivals.get(job.needs[0], [])):
            rivals.remove(job)
            if not rivals:
                del self._rivals[job.needs[0]]
        for need in reversed(job.needs[: job.held]):
            turns = self._turns[need]
            turns.running -= 1
            if turns.waiting:
                self._queue(turns.waiting.popleft())
            elif not turns.running:
                del self._turns[need]

    def _width(self, name: str, key: str) -> int:
        return 1 if key else self._spec.widths(self._targets[name].trigger)[0]

    def _is_refused(self, fired: Fired, target: _Target) -> bool:
        course = fired.course
        if error := made_events.too_many_hops(self._name, fired.firing, target.trigger, self._spec.limits.hops):
            course.outcome, course.refusal, course.failure = "failed", error, error
        return bool(error)

    def _deliver(self, fired: Fired, target: _Target) -> _Steps:
        firing, trigger = fired.firing, target.trigger
        ending, reply = yield from self._attempts(fired, target, limited=True)
        if trigger.result:
            data = read_json(made_events.result_text(firing, ending, trigger.result.max_bytes))
            name, event_id = trigger.result.event_name, made_events.result_id(firing)
            yield made_events.made_event(self._name, name, event_id, firing, data, self._now)
        if ending.outcome == "failed" and (dead := target.dead_letter):
            letter = made_events.dead_letter_of(firing, trigger, ending.error or "", ending.attempts, reply)
            letter = structs.replace(letter, trigger=dead.trigger.template.name, time=self._now)
            fired = Fired(self._name, letter, dead.performer)
            is_refused = self._is_refused(fired, dead)
            yield fired
            if not is_refused:
                ending, _ = yield from self._attempts(fired, dead, limited=False)
        self.halted |= ending.outcome != "succeeded" and self._spec.error_on_failed_round

    def _attempts(
        self, fired: Fired, target: _Target, limited: bool
    ) -> Generator[_Step, bool | None, tuple[Ending, str]]:
        """Gives the ending, and the start of the last refusal's text."""
        trigger, course, failures = target.trigger, fired.course, 0
        while True:
            if limited and (limit := trigger.rate_limit):
                yield from self._wait_for_slot(fired.firing.key, target, limit)
            course.attempts.append(self._now)
            outcome, takes = self._answer(fired, target)
            if takes and (yield _Wait(self._now + takes, is_attempt=True)):
                if trigger.at_least_once is not False or trigger.template.emit:
                    continue
                course.outcome, course.failure = "unknown", INTERRUPTED
                return Ending("unknown", failures, INTERRUPTED), ""
            if isinstance(outcome, ActionResult):
                course.outcome = "succeeded"
                if emit := trigger.template.emit:
                    firing, data = fired.firing, fired.record["payload"]
                    yield made_events.emitted_event(self._name, emit, firing, data, self._now)
                return Ending("succeeded", failures + 1, None, outcome), ""
            failures, course.failure = failures + 1, str(outcome)
            if (pause := trigger.wait_after(failures, outcome, 0)) is None:
                course.outcome = "failed"
                return Ending("failed", failures, course.failure, outcome.result), outcome.reply
            yield _Wait(self._now + round(pause * SECOND), is_optional=limited)

    def _wait_for_slot(self, key: str, target: _Target, limit: RateLimit) -> _Steps:
        slot = target.slots_left.pop(key, -1)
        if slot < self._now:
            scope = key if limit.scope == "key" else ""
            slot = max(self._now, target.next_slots.get(scope, 0))
            target.next_slots[scope] = slot + limit.period // limit.requests_per_unit
        try:
            yield _Wait(slot, is_optional=True)
        except GeneratorExit:
            target.slots_left[key] = slot
            raise

    def _answer(self, fired: Fired, target: _Target) -> Answer:
        if error := fired.record.get("error"):
            return Answer(ActionFailed(error))
        return answer(next(target.replies), target.trigger, fired) if target.is_scripted else Answer(NO_RESULT)
