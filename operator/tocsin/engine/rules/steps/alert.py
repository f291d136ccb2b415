"""`alert` emits an alert's changes: raised, escalated and cleared."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Annotated

from msgspec import Raw, Struct
from pydantic import BeforeValidator, Field, WithJsonSchema

from tocsin.core.event import Event, Json
from tocsin.core.spec import Duration, Fault, Spec
from tocsin.core.times import SECOND, Micros, format_time
from tocsin.engine.rules.formulas import Formula, FormulaText, Verdict, key_text
from tocsin.engine.rules.steps.base import Period, TimedStep
from tocsin.engine.state.format import NEVER, pack, unpack
from tocsin.engine.state.store import Rows
from tocsin.engine.tick import Tick, added

ExpectedKey = Annotated[
    str,
    Field(min_length=1),
    BeforeValidator(lambda value: key_text(value) or value),
    WithJsonSchema({"x-kubernetes-int-or-string": True}),
]


class Alert(Spec):
    """Emits the newest event with alert.state (raised, escalated or cleared), alert.since and alert.seconds."""

    when: FormulaText | None = Field(None, description="CEL: raise when it is true.")
    for_: Duration = Field(0, alias="for", description="How long it must stay true first.")
    clear_when: FormulaText | None = Field(None, description="CEL: clear when it is true. Default: when is false.")
    clear_for: Duration = Field(0, description="How long that must stay so first.")
    silent_for: Period | None = Field(None, description="In place of when: raise once a key has had no event so long.")
    expect: list[ExpectedKey] = Field([], description="Keys that silentFor watches even before their first event.")
    escalate_after: Period | None = Field(None, description="Escalate once, this long after the raise, if still open.")

    def faults(self) -> Iterable[Fault]:
        if bool(self.when) == bool(self.silent_for):
            yield Fault((), "give exactly one of when and silentFor")
        for name, given in (("for", self.for_), ("clearWhen", self.clear_when), ("clearFor", self.clear_for)):
            if given and self.silent_for:
                yield Fault((name,), "cannot be combined with silentFor")
        if self.expect and not self.silent_for:
            yield Fault(("expect",), "needs silentFor")


class Phase(Enum):
    """As in Prometheus, with one more for the wait to clear."""

    INACTIVE = auto()
    PENDING = auto()
    FIRING = auto()
    RESOLVING = auto()


class Episode(Struct, array_like=True, gc=False):
    """A key with no alert open and none on its way has no state, unless its silence is watched."""

    # The newest usable event, and its time.
    newest: Raw
    heard: Micros
    # The time of the raise, while the alert is open.
    raised: Micros | None = None
    # Since when the test that will raise or clear it has been true.
    turning: Micros | None = None
    escalated: bool = False
    # Where the key's clock was set back to before the raise: the alert's age counts from here.
    rewound: Micros | None = None

    @property
    def phase(self) -> Phase:
        if self.raised is None:
            return Phase.INACTIVE if self.turning is None else Phase.PENDING
        return Phase.FIRING if self.turning is None else Phase.RESOLVING

    @property
    def is_open(self) -> bool:
        return self.raised is not None

    def counted_from(self) -> Micros:
        assert self.raised is not None
        return self.raised if self.rewound is None else self.rewound


class AlertStep(TimedStep[Episode]):
    state_type = Episode

    def __init__(self, spec: Alert) -> None:
        self._spec = spec
        self.durations = [spec.for_, spec.clear_for, spec.silent_for, spec.escalate_after]
        self.has_timers = any(self.durations)

    def due(self, state: Episode) -> Micros:
        if state.raised is None or state.escalated or not self._spec.escalate_after:
            return self._turns_at(state)
        return min(self._turns_at(state), state.counted_from() + self._spec.escalate_after)

    def expire(self, state: Episode, tick: Tick) -> Episode | None:
        if self._turns_at(state) <= tick.time:
            return self._turn(state, unpack(state.newest), tick)
        state.escalated = True
        _announce("escalated", state, unpack(state.newest), tick)
        return state

    def rewind(self, state: Episode, time: Micros) -> None:
        state.heard = min(state.heard, time)
        if state.turning is not None:
            state.turning = min(state.turning, time)
        if state.raised is not None and time < state.counted_from():
            state.rewound = time

    def describe(self, state: Episode, rows: Rows | None) -> dict[str, Json]:
        if state.raised is None:
            facts = {"state": "watching" if state.phase is Phase.INACTIVE else "pending"}
        else:
            facts = {"state": "escalated" if state.escalated else "raised", "since": format_time(state.raised)}
        if state.turning is not None:
            facts["trueSince" if state.raised is None else "clearingSince"] = format_time(state.turning)
        return {**facts, "lastEvent": format_time(state.heard), "data": unpack(state.newest).data}

    @abstractmethod
    def _turns_at(self, state: Episode) -> Micros:
        """When a timer will raise the alert, or clear it."""

    def _turn(self, state: Episode, newest: Event, tick: Tick) -> Episode | None:
        if state.raised is not None:
            _announce("cleared", state, newest, tick)
            return None
        state.raised, state.turning = tick.time, None
        _announce("raised", state, newest, tick)
        return state


def _announce(change: str, state: Episode, newest: Event, tick: Tick) -> None:
    assert state.raised is not None
    # Within lateness, an event can still be timed before the one that rewound the clock.
    elapsed = max(tick.time - state.counted_from(), 0)
    seconds = elapsed / SECOND if elapsed % SECOND else elapsed // SECOND
    alert = {"state": change, "since": format_time(state.raised), "seconds": seconds}
    tick.emit(newest, added(newest.data, {"alert": alert}))


class ConditionAlertStep(AlertStep):
    def __init__(self, spec: Alert, when: str) -> None:
        super().__init__(spec)
        self._when = Formula(when)
        # The test while an alert is open, and the result of it that clears.
        self._clear, self._clears_on = (Formula(spec.clear_when), True) if spec.clear_when else (self._when, False)
        self.formulas = [self._when, self._clear]

    def take(self, state: Episode | None, event: Event, tick: Tick) -> Episode | None:
        if state is None or state.raised is None:
            if not self._when.truth(event, tick.scope):
                tick.drop(event, "unchanged", Verdict(self._when, "false", event.data))
                return None
            state = state or Episode(Raw(), tick.time)
            return self._turning(state, self._spec.for_, event, tick)
        if self._clear.truth(event, tick.scope) == self._clears_on:
            return self._turning(state, self._spec.clear_for, event, tick)
        state.newest, state.heard, state.turning = pack(event), tick.time, None
        tick.drop(event, "unchanged", "the alert is open already")
        return state

    def adapt(self, state: Episode) -> Episode | None:
        return None if state.phase is Phase.INACTIVE else state

    def _turning(self, state: Episode, wait: Micros, event: Event, tick: Tick) -> Episode | None:
        state.newest, state.heard = pack(event), tick.time
        if not wait:
            return self._turn(state, event, tick)
        if state.turning is None:
            state.turning = tick.time
        tick.hold(event, "until the test has held long enough")
        return state

    def _turns_at(self, state: Episode) -> Micros:
        if state.turning is None:
            return NEVER
        return state.turning + (self._spec.for_ if state.phase is Phase.PENDING else self._spec.clear_for)


class SilenceAlertStep(AlertStep):
    def __init__(self, spec: Alert, silence: Micros) -> None:
        super().__init__(spec)
        self._silence = silence

    def take(self, state: Episode | None, event: Event, tick: Tick) -> Episode:
        fresh = Episode(pack(event), tick.time)
        if state and state.raised is not None:
            self._turn(state, event, tick)
        else:
            tick.hold(event, "the wait for silence starts again")
        return fresh

    def unseen_keys(self, keyed: bool) -> Sequence[str]:
        return self._spec.expect if keyed else [""]

    def is_unseen(self, state: Episode) -> bool:
        return not unpack(state.newest).id

    def watch(self, blank: Event) -> Episode:
        return Episode(pack(blank), blank.time)

    def _turns_at(self, state: Episode) -> Micros:
        return state.heard + self._silence if state.raised is None else NEVER


def alert_step(spec: Alert) -> TimedStep[Episode]:
    return SilenceAlertStep(spec, spec.silent_for) if spec.silent_for else ConditionAlertStep(spec, spec.when or "")
