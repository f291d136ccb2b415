"""`detect` emits the events at which something happens: a test finds hits, and an occurrence picks among them."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Raw, Struct, structs
from pydantic import AfterValidator, Field, WithJsonSchema

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event, Json
from tocsin.core.spec import Fault, Spec
from tocsin.core.times import Micros, format_time
from tocsin.engine.rules.formulas import NAMES, Formula, FormulaText, Number, Source, Verdict, usable_number
from tocsin.engine.rules.steps.base import Period, TimedStep
from tocsin.engine.rules.waits import Lengths, WaitText, durations_of, formulas_of, wait_of, work_out
from tocsin.engine.state.format import NEVER, pack, unpack
from tocsin.engine.state.rows import Rows
from tocsin.engine.tick import Tick, added
from tocsin.languages.cel import cel_text

TEST_NAMES = (*NAMES, "value", "previous")
_TOLERANCE = 1e-9
_NO_EVENT = Raw("null")


def _amount(given: object) -> tuple[Number, bool]:
    """The amount, and whether it is a percentage."""
    text = given.strip() if isinstance(given, str) else ""
    amount = usable_number(text.removesuffix("%").strip() or given)
    if amount is None or amount < 0:
        raise ValueError(f'{given!r} is not an amount: write it like 5, 0.5 or "10%"')
    return amount, text.endswith("%")


def _check_amount(given: object) -> object:
    _amount(given)
    return given


Amount = Annotated[
    object, AfterValidator(_check_amount), WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})
]
TestText = Annotated[Source, cel_text(*TEST_NAMES)]


class Detect(Spec):
    """Give one test: when, becomes, increasesBy, decreasesBy or changesBy. Without times or for, each hit emits."""

    value: FormulaText | None = Field(None, description="CEL: what is watched. Tests read it as value and previous.")
    when: TestText | None = Field(None, description="CEL: a hit whenever it is true.")
    becomes: TestText | None = Field(None, description="CEL: a hit when it is true and was last false.")
    increases_by: Amount | None = Field(None, description='A hit on a rise of at least this: 5, 0.5 or "10%".')
    decreases_by: Amount | None = Field(None, description="A hit on a fall of at least this.")
    changes_by: Amount | None = Field(None, description="A hit on a rise or fall of at least this.")
    times: int | None = Field(None, ge=1, description="Emit only this event of a run; with within, this hit.")
    within: Period | None = Field(None, description="Count the hits of this long, whatever is between them.")
    for_: WaitText | None = Field(None, alias="for", description="Emit once a run has lasted this long.")

    def moves(self) -> dict[str, object]:
        moves = {"increasesBy": self.increases_by, "decreasesBy": self.decreases_by, "changesBy": self.changes_by}
        return {name: amount for name, amount in moves.items() if amount is not None}

    def faults(self) -> Iterable[Fault]:
        tests = {name: text for name, text in (("when", self.when), ("becomes", self.becomes)) if text}
        if len(tests) + len(self.moves()) != 1:
            yield Fault((), "give exactly one of when, becomes, increasesBy, decreasesBy and changesBy")
        readers = [name for name, text in tests.items() if Formula(text, TEST_NAMES).expression.names - set(NAMES)]
        for name in () if self.value else (*readers, *self.moves()):
            yield Fault((name,), "needs value, which says what is watched")
        if self.within and not self.times:
            yield Fault(("within",), "needs times")
        if self.for_ and self.times:
            yield Fault(("for",), "cannot be combined with times")


class Watched(Struct, array_like=True, gc=False):
    previous: Json = None
    # The last usable result of the test.
    result: bool | None = None
    # The present run: its events (0 outside one), its start, and whether it has emitted.
    length: int = 0
    since: Micros = 0
    emitted: bool = False
    # What `for` will emit.
    newest: Raw = _NO_EVENT
    lengths: Lengths | None = None


class _Move:
    def __init__(self, name: str, given: object) -> None:
        self._amount, self._percent = _amount(given)
        self._name = name
        self.missed = f"the value's move does not meet {name}: {given}"

    def test(self, previous: Json, value: Number) -> bool:
        before = usable_number(previous)
        if before is None:
            raise EvaluationError("there is no previous value yet")
        rise = value - before
        move = abs(rise) if self._name == "changesBy" else rise if self._name == "increasesBy" else -rise
        needed = abs(before) / 100 * self._amount if self._percent else self._amount
        return move > 0 and move >= needed * (1 - _TOLERANCE)


class DetectStep(TimedStep[Watched]):
    state_type = Watched

    def __init__(self, spec: Detect) -> None:
        self._spec = spec
        self._value = Formula(spec.value) if spec.value else None
        moves = [_Move(name, given) for name, given in spec.moves().items()]
        self._test = moves[0] if moves else Formula(spec.when or spec.becomes or "", TEST_NAMES)
        self.formulas = [part for part in (self._value, self._test) if isinstance(part, Formula)]
        self._for = wait_of("for", spec.for_)
        self.formulas = [*self.formulas, *formulas_of([self._for])]
        self.durations = [spec.within, *durations_of([self._for])]
        self._needs_previous = isinstance(self._test, _Move) or "previous" in self._test.expression.names
        self.has_timers = bool(spec.for_)
        self.has_rows = bool(spec.within)
        self.rows_needed = spec.times if spec.times and spec.within else 0

    def take(self, state: Watched | None, event: Event, tick: Tick) -> Watched | None:
        value = self._value.value(event, tick.scope) if self._value else None
        number = self._value.number(value) if self._value and isinstance(self._test, _Move) else 0
        previous = state.previous if state else None
        try:
            if isinstance(self._test, _Move):
                result = self._test.test(previous, number)
            else:
                known = {"value": value} if previous is None else {"value": value, "previous": previous}
                result = self._test.truth(event, tick.scope | known)
        except EvaluationError as error:
            if not self._value:
                raise
            tick.fail(event, error, "no_previous" if previous is None and self._needs_previous else "unusable")
            return structs.replace(state or Watched(), previous=value)
        state = state or Watched()
        hit = result and (state.result is False or not self._spec.becomes)
        if (
            self._for
            and self._for.formula
            and (hit or (result and state.length))
            and not (state.length and state.lengths)
        ):
            state.lengths = work_out([self._for], event, tick)
        state.previous, state.result = value, result
        data = added(event.data, {"detect": {"value": value, "previous": previous}}) if self._value else event.data
        if not (hit or (result and state.length)):
            state.length, state.emitted, state.newest = 0, False, _NO_EVENT
            self._miss(result, event, tick)
            return state
        if not state.length:
            state.since = tick.time
        state.length += 1
        self._occur(state, hit, event, data, tick)
        return state

    def _occur(self, state: Watched, hit: bool, event: Event, data: Json, tick: Tick) -> None:
        """The event is part of a run."""
        spec = self._spec
        if spec.within or not (spec.times or spec.for_):
            if not hit:
                self._miss(True, event, tick)
            elif not spec.within or self._enough_hits(spec.within, tick):
                tick.forward_with(event, data)
            else:
                tick.hold(event, f"hit {len(tick.rows)} of {spec.times}")
        elif state.emitted:
            tick.drop(event, "unchanged", "this run has been emitted already")
        elif not spec.times:
            state.newest = pack(structs.replace(event, data=data))
            tick.hold(event, "until the run has lasted long enough")
        elif state.length >= spec.times:
            state.emitted = True
            tick.forward_with(event, data)
        else:
            tick.hold(event, f"event {state.length} of {spec.times} in a run")

    def _enough_hits(self, within: Micros, tick: Tick) -> bool:
        tick.rows.keep_after(tick.time - within)
        if len(tick.rows) + 1 < self.rows_needed:
            tick.rows.append(tick.time, [])
            return False
        tick.rows.keep_last(0)
        return True

    def _miss(self, result: bool, event: Event, tick: Tick) -> None:
        if isinstance(self._test, _Move):
            tick.drop(event, "no_hit", self._test.missed)
        else:
            outcome = "true, but was not false before" if result else "false"
            tick.drop(event, "no_hit", Verdict(self._test, outcome, event.data))

    def due(self, state: Watched) -> Micros:
        pending = not state.emitted and state.newest != _NO_EVENT
        return self._for.end(state.since, state.lengths) if self._for and pending else NEVER

    def expire(self, state: Watched, tick: Tick) -> Watched:
        newest = unpack(state.newest)
        tick.emit(newest, newest.data)
        state.emitted, state.newest = True, _NO_EVENT
        return state

    def rewind(self, state: Watched, time: Micros) -> None:
        state.since = min(state.since, time)

    def describe(self, state: Watched, rows: Rows | None) -> dict[str, Json]:
        run = {"events": state.length, "since": format_time(state.since), "emitted": state.emitted}
        hits = {"hits": len(rows)} if rows else {}
        return {"previous": state.previous, "result": state.result, "run": run if state.length else None, **hits}
