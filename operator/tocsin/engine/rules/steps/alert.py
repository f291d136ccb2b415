"""`alert` emits an alert's changes: raised, escalated, reminder and cleared."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto

from msgspec import Raw, Struct, field

from tocsin.core.errors import EvaluationError
from tocsin.core.event import IDLE_ROLES, Event, Json
from tocsin.core.times import SECOND, Micros, format_time
from tocsin.engine.rules.formulas import Formula, Verdict
from tocsin.engine.rules.steps.alert_spec import Alert
from tocsin.engine.rules.steps.base import Gate, TimedStep
from tocsin.engine.rules.waits import (
    Lengths,
    Wait,
    durations_of,
    formulas_of,
    wait_of,
    work_out,
)
from tocsin.engine.state.format import NEVER, pack, unpack
from tocsin.engine.state.rows import Rows
from tocsin.engine.tick import Tick, added


class Phase(Enum):
    """As in Prometheus, with one more for the wait to clear."""

    INACTIVE = auto()
    PENDING = auto()
    FIRING = auto()
    RESOLVING = auto()


class Extras(Struct, array_like=True, gc=False):
    """What only reminders, muting and waits from the data need."""

    lengths: Lengths = field(default_factory=dict)
    # No reminder is owed for this time or earlier.
    reminded: Micros = -NEVER
    muted: bool = False
    # The changes that muting has held back.
    held_back: list[str] = field(default_factory=list)


class Episode(Struct, array_like=True, gc=False):
    """An inactive key has no state, unless its silence or staleness is watched."""

    # The newest usable event, and the time of the newest that no idle window made.
    newest: Raw
    heard: Micros
    # The time of the raise, while the alert is open.
    raised: Micros | None = None
    # Since when the test that will raise or clear it has been true.
    turning: Micros | None = None
    escalated: bool = False
    # Where the key's clock was set back to before the raise: the alert's age counts from here.
    rewound: Micros | None = None
    extras: Extras | None = None

    @property
    def phase(self) -> Phase:
        if self.raised is None:
            return Phase.INACTIVE if self.turning is None else Phase.PENDING
        return Phase.FIRING if self.turning is None else Phase.RESOLVING

    @property
    def is_open(self) -> bool:
        return self.raised is not None

    @property
    def lengths(self) -> Lengths | None:
        return self.extras.lengths if self.extras else None

    def with_extras(self) -> Extras:
        self.extras = self.extras or Extras()
        return self.extras

    def counted_from(self) -> Micros:
        assert self.raised is not None
        return self.raised if self.rewound is None else self.rewound


class AlertStep(TimedStep[Episode]):
    state_type = Episode

    def __init__(self, spec: Alert, turns: Sequence[Wait]) -> None:
        """`turns` are the waits to raise and to clear."""
        self._escalate = wait_of("escalateAfter", spec.escalate_after)
        self._repeat = wait_of("repeatEvery", spec.repeat_every, SECOND)
        self._stale = wait_of("staleAfter", spec.stale_after)
        self._mute = Formula(spec.mute_when) if spec.mute_when else None
        self._waits = [*turns, self._escalate, self._repeat, self._stale]
        self._from_data = formulas_of(self._waits)
        self.formulas = [*self._from_data, *filter(None, [self._mute])]
        self.durations = durations_of(self._waits)
        self.has_timers = bool(self._from_data) or any(self.durations)

    def due(self, state: Episode) -> Micros:
        due = self._turns_at(state)
        if self._stale:
            due = min(due, self._stale_at(state))
        if state.raised is None:
            return due
        if self._escalate:
            due = min(due, self._escalates_at(state))
        return min(due, self._reminds_at(state)) if self._repeat else due

    def expire(self, state: Episode, tick: Tick) -> Episode | None:
        newest, is_stale = unpack(state.newest), self._stale_at(state) <= tick.time
        if self._turns_at(state) <= tick.time and (state.is_open or not is_stale):
            return self._turn(state, newest, tick)
        if is_stale and state.is_open:
            self._announce("cleared", state, newest, tick, stale=True)
        elif is_stale:
            tick.drop(newest, "expired", "staleAfter ended the wait to raise")
        elif self._escalates_at(state) <= tick.time:
            state.escalated = True
            if self._repeat:
                state.with_extras().reminded = max(state.with_extras().reminded, tick.time)
            self._announce("escalated", state, newest, tick)
        else:
            self._remind(state, newest, tick)
        return None if is_stale else state

    def rewind(self, state: Episode, time: Micros) -> None:
        state.heard = min(state.heard, time)
        if state.turning is not None:
            state.turning = min(state.turning, time)
        if state.raised is not None and time < state.counted_from():
            state.rewound = time
        if state.extras:
            state.extras.reminded = min(state.extras.reminded, time)

    def adapt(self, state: Episode) -> Episode | None:
        """A wait that an edit made come from the data may never get another event, so the newest one serves."""
        for wait in self._waits if self._from_data else ():
            if wait and wait.formula and wait.name not in (state.lengths or ()) and self._is_under_way(wait, state):
                with suppress(EvaluationError):
                    length = wait.length(unpack(state.newest), {}, NEVER // 1024)
                    state.with_extras().lengths[wait.name] = length
        return state

    def describe(self, state: Episode, rows: Rows | None) -> dict[str, Json]:
        facts: dict[str, Json]
        if state.raised is None:
            facts = {"state": "watching" if state.phase is Phase.INACTIVE else "pending"}
        else:
            facts = {"state": "escalated" if state.escalated else "raised", "since": format_time(state.raised)}
        if state.turning is not None:
            facts["trueSince" if state.phase is Phase.PENDING else "clearingSince"] = format_time(state.turning)
        if self._is_muted(state):
            facts["muted"] = True
        if state.extras and state.extras.held_back:
            facts["heldBack"] = list(state.extras.held_back)
        newest = unpack(state.newest)
        return {**facts, "lastEvent": format_time(state.heard), "eventId": newest.id, "data": newest.data}

    @abstractmethod
    def _turns_at(self, state: Episode) -> Micros:
        """When a timer will raise the alert, or clear it."""

    def _is_under_way(self, wait: Wait, state: Episode) -> bool:
        return True

    def _stale_at(self, state: Episode) -> Micros:
        return self._stale.end(state.heard, state.lengths) if self._stale and state.phase != Phase.INACTIVE else NEVER

    def _escalates_at(self, state: Episode) -> Micros:
        if state.escalated or not self._escalate:
            return NEVER
        return self._escalate.end(state.counted_from(), state.lengths)

    def _reminds_at(self, state: Episode) -> Micros:
        period = self._repeat.end(0, state.lengths) if self._repeat else NEVER
        if period == NEVER or self._is_muted(state):
            return NEVER
        start = state.counted_from()
        after = max(start, state.heard - 1, state.extras.reminded if state.extras else start)
        return after + period - (after - start) % period

    def _remind(self, state: Episode, newest: Event, tick: Tick) -> None:
        """Of the reminders that a leap of the clock made due together, only the last is emitted."""
        assert self._repeat
        period, due = self._repeat.end(0, state.lengths), self._reminds_at(state)
        last_chance = min(tick.overdue_until, self._turns_at(state) - 1, self._stale_at(state) - 1)
        if (passed := (last_chance - due) // period) > 0 and due + passed * period > tick.time:
            state.with_extras().reminded = due + passed * period - 1
            tick.drop(
                None, "replaced", f"the key's clock leapt past {passed:,} reminders, and only the next is emitted"
            )
            tick.node.dropped["replaced"] += passed - 1
        else:
            state.with_extras().reminded = tick.time
            self._announce("reminder", state, newest, tick)

    def _is_muted(self, state: Episode) -> bool:
        return bool(self._mute and state.extras and state.extras.muted)

    def _turn(self, state: Episode, newest: Event, tick: Tick) -> Episode | None:
        if state.raised is not None:
            self._announce("cleared", state, newest, tick)
            return self._inactive(state)
        state.raised, state.turning = tick.time, None
        self._announce("raised", state, newest, tick)
        return state

    def _inactive(self, state: Episode) -> Episode | None:
        return None

    def _announce(self, change: str, state: Episode, newest: Event, tick: Tick, *, stale: bool = False) -> None:
        assert state.raised is not None
        if extras := state.extras:
            if change == "cleared" and "raised" in extras.held_back:
                return tick.drop(newest, "muted", "the alert cleared, and its raise had been held back")
            if change != "cleared" and (self._is_muted(state) or "raised" in extras.held_back):
                extras.held_back += [change] if change != "reminder" else []
                return tick.drop(newest, "muted", f"muteWhen holds back: {change}")
        # Within lateness, an event can still be timed before the one that rewound the clock.
        elapsed = max(tick.time - state.counted_from(), 0)
        seconds = elapsed / SECOND if elapsed % SECOND else elapsed // SECOND
        alert: dict[str, Json] = {"state": change, "since": format_time(state.raised), "seconds": seconds}
        if tick.key:
            alert["key"] = tick.key
        if stale:
            alert["stale"] = True
        return tick.emit(newest, added(newest.data, {"alert": alert}))


class ConditionAlertStep(AlertStep):
    def __init__(self, spec: Alert, when: str) -> None:
        self._for, self._clear_for = Wait("for", spec.for_, 0), Wait("clearFor", spec.clear_for, 0)
        super().__init__(spec, [self._for, self._clear_for])
        self._when = Formula(when)
        # The test while an alert is open, and the result of it that clears.
        self._clear, self._clears_on = (Formula(spec.clear_when), True) if spec.clear_when else (self._when, False)
        self._needs_extras = bool(self._from_data or self._mute or self._repeat)
        self.formulas = [*self.formulas, self._when, self._clear]
        self.gate = None if self._stale else Gate(self._when, "unchanged")

    def take(self, state: Episode | None, event: Event, tick: Tick) -> Episode | None:
        if state is not None and state.raised is not None:
            turns = self._clear.truth(event, tick.scope) == self._clears_on
            return self._step_on(state, self._clear_for if turns else None, event, tick)
        if not self._when.truth(event, tick.scope):
            tick.drop(event, "unchanged", Verdict(self._when, "false", event.data))
            return self._after_a_false(state, event, tick) if self._stale else None
        is_idle = self._stale is not None and event.role in IDLE_ROLES
        if is_idle and (state is None or (self._stale and self._stale.end(state.heard, state.lengths) <= tick.time)):
            tick.drop(event, "unchanged", "the key is stale, and an empty window raises nothing")
            return None
        return self._step_on(state or Episode(Raw(), tick.time), self._for, event, tick)

    def _step_on(self, state: Episode, wait: Wait | None, event: Event, tick: Tick) -> Episode | None:
        """`wait` is the one that the event starts or keeps going, if it is on the way to raising or clearing."""
        length = wait.fixed if wait else None
        if self._needs_extras:
            length = self._note_extras(state, wait, event, tick)
        state.newest = pack(event)
        if event.role not in IDLE_ROLES:
            state.heard = tick.time
        if length == 0:
            return self._turn(state, event, tick)
        if wait is None:
            state.turning = None
        elif state.turning is None:
            state.turning = tick.time
        if state.extras and state.extras.held_back and not self._is_muted(state):
            changes, state.extras.held_back = state.extras.held_back, []
            for change in changes:
                self._announce(change, state, event, tick)
        elif wait:
            tick.hold(event, "until the test has held long enough")
        else:
            tick.drop(event, "unchanged", "the alert is open already")
        return state

    def _note_extras(self, state: Episode, wait: Wait | None, event: Event, tick: Tick) -> Micros | None:
        """Gives the length of `wait`. Nothing changes if a wait from the data is unusable."""
        known = state.lengths or {}
        lengths = known | work_out(
            [wait] if wait and (state.turning is None or wait.name not in known) else [], event, tick
        )
        length = wait.end(0, lengths) if wait else None
        if not (state.is_open and length == 0):
            stale = None if event.role in IDLE_ROLES else self._stale
            lengths |= work_out([None if state.escalated else self._escalate, self._repeat, stale], event, tick)
        elif self._stale:
            lengths |= self._stale_length(event, tick)
        extras = state.with_extras()
        extras.lengths, extras.reminded = lengths, max(extras.reminded, tick.time - 1)
        extras.muted = bool(self._mute and self._mute.is_true(event, tick.scope))
        return length

    def _stale_length(self, event: Event, tick: Tick) -> Lengths:
        """For an event that leaves the alert inactive, which must not be lost for want of a wait."""
        try:
            return {} if event.role in IDLE_ROLES else work_out([self._stale], event, tick)
        except EvaluationError:
            return {}

    def _after_a_false(self, state: Episode | None, event: Event, tick: Tick) -> Episode | None:
        if event.role in IDLE_ROLES:
            return state and self._inactive(state)
        lengths = self._stale_length(event, tick)
        return Episode(pack(event), tick.time, extras=Extras(lengths) if lengths else None)

    def _inactive(self, state: Episode) -> Episode | None:
        """An empty window can raise the alert, and staleAfter then counts from the key's last event."""
        if not self._stale:
            return None
        return Episode(state.newest, state.heard, extras=Extras(state.lengths) if state.lengths else None)

    def adapt(self, state: Episode) -> Episode | None:
        if state.phase is Phase.INACTIVE:
            return state if self._stale else None
        return super().adapt(state)

    def _is_under_way(self, wait: Wait, state: Episode) -> bool:
        phases = {self._for: Phase.PENDING, self._clear_for: Phase.RESOLVING}
        return phases.get(wait, state.phase) is state.phase and not (wait is self._escalate and state.escalated)

    def _turns_at(self, state: Episode) -> Micros:
        if state.turning is None:
            return NEVER
        return (self._for if state.raised is None else self._clear_for).end(state.turning, state.lengths)


class SilenceAlertStep(AlertStep):
    def __init__(self, spec: Alert, silence: Micros | str) -> None:
        self._silence, self._expect = Wait("silentFor", silence), spec.expect
        super().__init__(spec, [self._silence])

    def take(self, state: Episode | None, event: Event, tick: Tick) -> Episode | None:
        if event.role in IDLE_ROLES:
            tick.drop(event, "unchanged", "what a window emits for want of events does not end a silence")
            return state
        fresh = Episode(pack(event), tick.time)
        if self._from_data:
            lengths = fresh.with_extras().lengths = work_out(self._waits, event, tick)
            if self._stale and self._stale.end(0, lengths) <= self._silence.end(0, lengths):
                raise EvaluationError("staleAfter must be longer than silentFor, and for this event it is not")
        if state and state.raised is not None:
            self._turn(state, event, tick)
        else:
            tick.hold(event, "the wait for silence starts again")
        return fresh

    def unseen_keys(self, keyed: bool) -> Sequence[str]:
        return self._expect if keyed else [] if self._silence.formula else [""]

    def is_unseen(self, state: Episode) -> bool:
        return not unpack(state.newest).id

    def watch(self, blank: Event) -> Episode:
        """The state of a key before its first event. `blank` has the context of the rule's input, and the time."""
        return Episode(pack(blank), blank.time)

    def _turns_at(self, state: Episode) -> Micros:
        return self._silence.end(state.heard, state.lengths) if state.raised is None else NEVER


def alert_step(spec: Alert) -> AlertStep:
    return SilenceAlertStep(spec, spec.silent_for) if spec.silent_for else ConditionAlertStep(spec, spec.when or "")
