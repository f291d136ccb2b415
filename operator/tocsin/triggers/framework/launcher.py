"""Attempts that begin together and have no task of their own, which costs a fraction of the CPU."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any, Protocol

from tocsin.core.errors import ActionFailed, ActionResult
from tocsin.core.event import Firing
from tocsin.languages.parameters import Payload
from tocsin.languages.scripts.suspension import WouldWait, suspendable, without_waiting
from tocsin.triggers.framework.base import Abort, Action, Attempt, Columns, TriggerContext
from tocsin.triggers.framework.deadlines import timed_out
from tocsin.triggers.framework.policy import Policy
from tocsin.triggers.framework.pool import ClientPool, Loan

# What is left of an attempt that turns out to need a task. It ends as `Performer.perform` does.
Rest = Callable[[], Awaitable[ActionResult]]

# Fewer are quicker one by one.
_LEAST_ALIKE = 3


class _Performer(Protocol):
    may_be_slow: bool
    has_one_sender: bool
    alike: Action | None
    lent: tuple[Policy | None, TriggerContext, ClientPool, int]

    def build(self, firing: Firing) -> tuple[Action, Payload | None]: ...

    def build_all(self, firings: Sequence[Firing]) -> tuple[Columns, Sequence[Payload | None]] | None: ...

    def action_in(self, columns: Columns, row: int) -> Action: ...

    def sender_for(self, action: Action) -> Loan[Any]: ...

    async def perform(self, firing: Firing) -> ActionResult: ...

    async def send(self, action: Action, attempt: Attempt, due: float) -> ActionResult: ...


class _Flight(Attempt):
    action: Action = None  # type: ignore[assignment]
    loan: Loan[Any] = None  # type: ignore[assignment]
    # On the loop's clock.
    due: float = 0
    # With these, `action` is the manifest's, and the flight's own is made only if it is needed.
    columns: Columns | None = None
    row: int = 0
    abort: Abort | None = None


async def _fail(failure: ActionFailed) -> ActionResult:
    raise failure


class Launcher:
    """Each firing that is launched comes out of `collect` once, and `wake` is set when one can."""

    def __init__(self, performer: _Performer) -> None:
        self.wake = asyncio.Event()
        self._performer = performer
        self._loop = asyncio.get_running_loop()
        # By the firing's ID, until they are answered.
        self._flying: dict[str, _Flight] = {}
        self._landed: list[_Flight] = []
        self._others: list[tuple[Firing, Rest]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = inf

    async def launch(self, firings: Sequence[Firing]) -> None:
        """It never waits. A template that would is left to a task, with the firings after it."""
        if len(firings) >= _LEAST_ALIKE and (action := self._performer.alike) and await self._as_one(action, firings):
            return
        left = list(reversed(firings))
        flights: list[_Flight] = []
        if self._performer.may_be_slow:
            with suppress(WouldWait):
                await suspendable(self._prepare, left, flights, waiter=without_waiting)
        else:
            self._prepare(left, flights)
        for firing in reversed(left):
            self._leave(firing, partial(self._performer.perform, firing))
        self._begin(flights)

    async def _as_one(self, action: Action, firings: Sequence[Firing]) -> bool:
        """Launch all of them together, a step at a time, or none if any is unusual."""
        performer = self._performer
        policy, context, pool, result_bytes = performer.lent
        due = self._loop.time() + action.seconds_allowed(policy)
        try:
            if not (loan := performer.sender_for(action)).is_open:
                return False
            if performer.may_be_slow:
                built = await suspendable(performer.build_all, firings, waiter=without_waiting)
            else:
                built = performer.build_all(firings)
            if built is None:
                return False
            columns, payloads = built
            flights = [
                _Flight(
                    each, payload, policy, context, pool, result_bytes, False, None, action, loan, due, columns, row
                )
                for each, payload, row in zip(firings, payloads, range(len(firings)), strict=True)
            ]
            aborts = action.begin_all(loan.client, flights, columns, self._land)
        except Exception:
            return False  # One by one, the firing whose fault it is will meet it again.
        if aborts is None:
            return False
        loan.borrow(len(flights))
        for flight, abort in zip(flights, aborts, strict=False):
            flight.abort, self._flying[flight.firing.id] = abort, flight
        if unsent := flights[len(aborts) :]:
            self._landed += unsent
            self.wake.set()
        if aborts and due < self._timer_due:
            self._set_timer(due)
        return True

    def _prepare(self, left: list[Firing], flights: list[_Flight]) -> None:
        performer, now = self._performer, self._loop.time()
        policy, context, pool, result_bytes = performer.lent
        action: Action | None = None
        loan: Loan[Any] | None = None
        while left:
            firing, last_action = left[-1], action
            try:
                action, payload = performer.build(firing)
                if action is not last_action:
                    due = now + action.seconds_allowed(policy)
                    loan = loan if loan and performer.has_one_sender else performer.sender_for(action)
            except Exception:
                action = loan = None
            if action and loan and loan.is_open:
                loan.borrow()
                flights.append(
                    _Flight(firing, payload, policy, context, pool, result_bytes, False, None, action, loan, due)
                )
            else:
                # `perform` opens the sender, or meets the same fault and reports it.
                self._leave(firing, partial(performer.perform, firing))
            left.pop()

    def _begin(self, flights: list[_Flight]) -> None:
        flying, land, earliest = self._flying, self._land, inf
        for flight in flights:
            flying[flight.firing.id] = flight
            try:
                flight.abort = flight.action.begin(flight.loan.client, flight, land)
            except Exception:
                flight.abort = None  # Nothing was sent, so `send` meets the same fault.
            if flight.abort is None:
                land(flight, None)
            elif flight.due < earliest:
                earliest = flight.due
        if earliest < self._timer_due:
            self._set_timer(earliest)

    def _land(self, flight: Any, answer: object) -> None:
        if self._flying.pop(flight.firing.id, None):
            flight.answer = answer
            if not self._landed:
                self.wake.set()
            self._landed.append(flight)

    def _leave(self, firing: Firing, rest: Rest) -> None:
        self._others.append((firing, rest))
        self.wake.set()

    def collect(self) -> tuple[list[tuple[Firing, ActionResult]], list[tuple[Firing, Rest]]]:
        """Those that have succeeded, and those that need a task."""
        landed, others, successes = self._landed, self._others, []
        self._landed, self._others = [], []
        action, answer, result = None, None, None
        for flight in landed:
            flight.loan.give_back()
            # A reply that is repeated is one object: see net/transports/direct.py.
            if flight.answer is None or flight.answer is not answer or flight.action is not action:
                action, answer, result = flight.action, flight.answer, flight.action.success_of(flight)
            if result is not None:
                successes.append((flight.firing, result))
            else:
                others.append((flight.firing, partial(self._send, flight)))
        return successes, others

    async def _send(self, flight: _Flight) -> ActionResult:
        performer = self._performer
        action = performer.action_in(flight.columns, flight.row) if flight.columns else flight.action
        return await performer.send(action, flight, flight.due)

    def abandon(self) -> None:
        """Give up whatever is under way."""
        for flight in list(self._flying.values()):
            self._give_up(flight)
        for flight in self._landed:
            flight.loan.give_back()
        self._landed, self._others = [], []
        self._set_timer(inf)

    def _give_up(self, flight: _Flight) -> None:
        del self._flying[flight.firing.id]
        flight.loan.give_back()
        if flight.abort:
            flight.abort()

    def _set_timer(self, due: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_due = self._loop.call_at(due, self._expire) if due < inf else None, due

    def _expire(self) -> None:
        now = max(self._loop.time(), self._timer_due)
        for flight in [flight for flight in self._flying.values() if flight.due <= now]:
            self._give_up(flight)
            self._leave(flight.firing, partial(_fail, timed_out(flight.action.seconds_allowed(flight.policy))))
        self._set_timer(min((flight.due for flight in self._flying.values()), default=inf))
