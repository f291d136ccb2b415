"""`sequence` finds a key's events that come in stages, one after another."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, cast

import msgspec
from msgspec import Struct
from pydantic import Field

from tocsin.core.event import Event, Json
from tocsin.core.spec import Fault, Spec
from tocsin.core.times import Micros, format_time
from tocsin.engine.rules.accumulators import Sliding
from tocsin.engine.rules.formulas import NAMES, Formula, Source
from tocsin.engine.rules.steps.base import Period, TimedStep, window_has_room
from tocsin.engine.state.rows import Rows
from tocsin.engine.tick import Tick
from tocsin.languages.cel import cel_text

_TEST_NAMES = (*NAMES, "matched")
_LAST = "last"
_MOST_DESCRIBED = 20

StageTestText = Annotated[Source, cel_text(*_TEST_NAMES)]


class Stage(Spec):
    """Its tests also see matched.STAGE and matched.last. An unusable test is false."""

    name: str = Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*$", description="The field that gets its events' data.")
    when: StageTestText = Field(description="CEL: the events that it takes.")
    unless: StageTestText | None = Field(None, description="CEL: an event that ends the wait for this stage.")
    times: int = Field(1, ge=1, description="How many events it takes.")
    or_more: bool = Field(False, description="Go on taking events until the next stage takes one.")


class EventSequence(Spec):
    """Emits {STAGE: data, ...} when a key's events have passed through all the stages in time."""

    stages: list[Stage] = Field(min_length=1, description="The stages, in order.")
    within: Period = Field(description="How long an attempt may take, from its first event.")
    strict: bool = Field(False, description="An event that an attempt does not take ends it.")
    overlap: bool = Field(False, description="Emit every complete attempt. By default the oldest ends all the others.")
    emit: Literal["matched", "expired"] = Field(
        "matched", description="With expired, emit each attempt that within ends, in place of the complete ones."
    )

    def faults(self) -> Iterable[Fault]:
        names = [stage.name for stage in self.stages]
        if self.stages[0].unless:
            yield Fault(("stages", 0, "unless"), "nothing waits for the first stage: put this in its when, as !(...)")
        if self.stages[-1].or_more:
            problem = "an attempt is complete as soon as its last stage has enough: remove this, or add a stage"
            yield Fault(("stages", len(names) - 1, "orMore"), problem)
        for index, stage in enumerate(self.stages):
            if stage.name == _LAST:
                yield Fault(("stages", index, "name"), "matched.last is the attempt's last event: choose another name")
            elif stage.name in names[:index]:
                yield Fault(("stages", index, "name"), f"another stage is also named {stage.name!r}")
            for field, text in (("when", stage.when), ("unless", stage.unless)):
                read = Formula(text, _TEST_NAMES).expression.members("matched") if text else None
                for name in sorted((read or set()) - {_LAST, *names[: index + 1]}):
                    known = ", ".join([*names[: index + 1], _LAST])
                    yield Fault(("stages", index, field), f"matched never has {name!r} here: it has {known}")


class Attempt(Struct, array_like=True, gc=False):
    """Attempts share their events. A stage numbers those that it takes, and an attempt holds runs of numbers."""

    began: Micros
    # How many events its present stage has.
    count: int
    # For each stage that it has reached: the first and last number of a run, then those of the next run, and so on.
    runs: list[list[int]]


class Attempts(Struct, array_like=True, gc=False):
    # Oldest first.
    attempts: list[Attempt]
    # For each stage, the last number that it gave.
    numbers: list[int]


class _Taken:
    """The events in the rows, by stage and number. A row's one value is [EVENT, [[stage, number], ...]]."""

    __slots__ = ("events",)

    def __init__(self) -> None:
        self.events: dict[tuple[int, int], Event] = {}

    def add(self, value: Json) -> None:
        event = value[0] if isinstance(value[0], Event) else msgspec.convert(value[0], Event)
        for stage, number in value[1]:
            self.events[stage, number] = event

    def remove(self, value: Json) -> None:
        for stage, number in value[1]:
            del self.events[stage, number]

    def of(self, attempt: Attempt, stage: int) -> Iterator[Event]:
        runs = attempt.runs[stage]
        for first, last in zip(runs[::2], runs[1::2], strict=True):
            for number in range(first, last + 1):
                yield self.events[stage, number]

    def last_of(self, attempt: Attempt, stage: int) -> Event:
        return self.events[stage, attempt.runs[stage][-1]]


@dataclass(frozen=True, slots=True, eq=False)
class _Test:
    formula: Formula
    # What it reads of `matched`. None is everything.
    reads: Collection[str] | None


@dataclass(frozen=True, slots=True)
class _Stage:
    name: str
    when: _Test
    unless: _Test | None
    times: int
    or_more: bool

    @property
    def is_list(self) -> bool:
        return self.times > 1 or self.or_more


def _test(text: str) -> _Test:
    formula = Formula(text, _TEST_NAMES)
    return _Test(formula, formula.expression.members("matched"))


class SequenceStep(TimedStep[Attempts]):
    state_type = Attempts
    has_rows = True

    def __init__(self, spec: EventSequence) -> None:
        self._within, self._strict, self._overlap = spec.within, spec.strict, spec.overlap
        self._emits_expired = spec.emit == "expired"
        self._stages = [
            _Stage(each.name, _test(each.when), _test(each.unless) if each.unless else None, each.times, each.or_more)
            for each in spec.stages
        ]
        self._last = len(self._stages) - 1
        self.formulas = [test.formula for stage in self._stages for test in (stage.when, stage.unless) if test]
        self.durations = [spec.within]
        self.shape = [stage.name for stage in spec.stages]
        self.rows_needed = sum(stage.times for stage in spec.stages) - 1

    def new_accumulators(self) -> list[Sliding]:
        return [_Taken()]

    def take(self, state: Attempts | None, event: Event, tick: Tick) -> Attempts | None:
        results: dict[_Test, bool] = {}
        going_on: list[Attempt] = []
        # The attempts that take the event and need more, each with the stage that takes it.
        takers: list[tuple[Attempt, int]] = []
        is_used = False
        for attempt in state.attempts if state else ():
            stage = self._offer(attempt, event, tick, results)
            if stage is None:
                going_on.append(attempt)
            elif stage < 0:
                is_used = True
                self._end(attempt, tick, "cancelled", f"event {event.id} ended its attempt")
            elif stage == self._last and self._count_with_one_more(attempt, stage) >= self._stages[stage].times:
                is_used = True
                self._complete(attempt, event, tick)
                if not self._overlap:
                    return None
            else:
                going_on.append(attempt)
                takers.append((attempt, stage))
        fresh = None
        if self._holds(self._stages[0].when, None, event, tick, results):
            fresh, is_used = self._start(len(going_on), event, tick), True
            if fresh is None and not (self._overlap or self.rows_needed):
                return None
        if fresh:
            takers.append((fresh, 0))
        state = state or Attempts([], [0] * len(self._stages))
        state.attempts = going_on
        tick.rows.keep_after((going_on[0].began if going_on else tick.time + 1) - 1)
        if takers and window_has_room(tick, event):
            self._store(state, takers, event, tick)
            going_on += [fresh] if fresh else []
        elif not (takers or is_used):
            tick.drop(event, "no_hit", "no stage takes it, since its when is false or unusable")
        return state if going_on else None

    def _offer(self, attempt: Attempt, event: Event, tick: Tick, results: dict[_Test, bool]) -> int | None:
        """The stage that takes the event, -1 if it ends the attempt, or None if it is ignored."""
        present = len(attempt.runs) - 1
        stage = self._stages[present]
        enough = attempt.count >= stage.times
        if enough and present < self._last:
            following = self._stages[present + 1]
            if following.unless and self._holds(following.unless, attempt, event, tick, results):
                return -1
            if self._holds(following.when, attempt, event, tick, results):
                return present + 1
        # The last stage has enough only after an edit, and then takes one more.
        can_take = stage.or_more or not enough or present == self._last
        if can_take and self._holds(stage.when, attempt, event, tick, results):
            return present
        return -1 if self._strict else None

    def _holds(self, test: _Test, attempt: Attempt | None, event: Event, tick: Tick, known: dict[_Test, bool]) -> bool:
        """A test that reads nothing of an attempt is made once for all of them."""
        if test.reads is None or test.reads:
            tick.scope["matched"] = self._matched(attempt, _taken(tick.rows), test.reads) if attempt else {}
            return test.formula.is_true(event, tick.scope)
        if test not in known:
            known[test] = test.formula.is_true(event, tick.scope)
        return known[test]

    def _matched(self, attempt: Attempt, taken: _Taken, wanted: Collection[str] | None) -> dict[str, Json]:
        matched = {}
        for index, stage in enumerate(self._stages[: len(attempt.runs)]):
            if wanted is None or stage.name in wanted:
                many = stage.is_list
                matched[stage.name] = (
                    [e.data for e in taken.of(attempt, index)] if many else taken.last_of(attempt, index).data
                )
        if wanted is None or _LAST in wanted:
            matched[_LAST] = taken.last_of(attempt, len(attempt.runs) - 1).data
        return matched

    def _count_with_one_more(self, attempt: Attempt, stage: int) -> int:
        return attempt.count + 1 if stage < len(attempt.runs) else 1

    def _start(self, under_way: int, event: Event, tick: Tick) -> Attempt | None:
        attempt = Attempt(tick.time, 0, [])
        if not self.rows_needed:
            self._complete(attempt, event, tick)
        elif under_way >= (limit := tick.node.limits.sequence_attempts):
            tick.drop(event, "sequence_full", f"{limit} attempts are under way, which is limits.sequenceAttempts")
        else:
            return attempt
        return None

    def _store(self, state: Attempts, takers: list[tuple[Attempt, int]], event: Event, tick: Tick) -> None:
        numbers: dict[int, int] = {}
        for attempt, stage in takers:
            if stage not in numbers:
                numbers[stage] = state.numbers[stage] = state.numbers[stage] + 1
            number, runs = numbers[stage], attempt.runs
            attempt.count = self._count_with_one_more(attempt, stage)
            if stage == len(runs):
                runs.append([number, number])
            elif runs[stage][-1] == number - 1:
                runs[stage][-1] = number
            else:
                runs[stage] += [number, number]
        tick.rows.append(tick.time, [[event, list(numbers.items())]])
        if tick.node.notes is not None:
            tick.hold(event, f"taken as {' and '.join([self._stages[stage].name for stage in numbers])}")

    def _complete(self, attempt: Attempt, event: Event, tick: Tick) -> None:
        if self._emits_expired:
            return tick.drop(event, "matched", "it completed an attempt in time")
        data, causes = self._result(attempt, tick)
        stage = self._stages[-1]
        data[stage.name] = [*data.get(stage.name, ()), event.data] if stage.is_list else event.data
        return tick.emit(event, data, (*causes, event.id))

    def _result(self, attempt: Attempt, tick: Tick) -> tuple[dict[str, Json], tuple[str, ...]]:
        taken, names = _taken(tick.rows), [stage.name for stage in self._stages]
        causes = tuple(event.id for stage in range(len(attempt.runs)) for event in taken.of(attempt, stage))
        return self._matched(attempt, taken, names), causes

    def _end(self, attempt: Attempt, tick: Tick, reason: str, detail: str) -> None:
        tick.drop(next(_taken(tick.rows).of(attempt, 0)), reason, detail)

    def due(self, state: Attempts) -> Micros:
        return state.attempts[0].began + self._within

    def expire(self, state: Attempts, tick: Tick) -> Attempts | None:
        attempt = state.attempts.pop(0)
        if self._emits_expired:
            tick.emit(_taken(tick.rows).last_of(attempt, len(attempt.runs) - 1), *self._result(attempt, tick))
        else:
            self._end(attempt, tick, "expired", f"within ended its attempt at {self._stage_of(attempt)}")
        if not state.attempts:
            return None
        tick.rows.keep_after(state.attempts[0].began - 1)
        return state

    def rewind(self, state: Attempts, time: Micros) -> None:
        for attempt in state.attempts:
            attempt.began = min(attempt.began, time)

    def describe(self, state: Attempts, rows: Rows | None) -> dict[str, Json]:
        oldest = [
            {"since": format_time(each.began), "stage": self._stage_of(each), "events": each.count}
            for each in state.attempts[:_MOST_DESCRIBED]
        ]
        return {"attempts": len(state.attempts), "events": len(rows or ()), "oldest": oldest}

    def _stage_of(self, attempt: Attempt) -> str:
        return self._stages[len(attempt.runs) - 1].name


def _taken(rows: Rows) -> _Taken:
    return cast(_Taken, rows.accumulators[0])
