"""Where the passes over Sensors meet those over pools: who has a seat, and what each pool's pods say of them.

A Sensor's pass decides its seat, and the pool's pass writes the seats down. The pods are asked once for all members.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from tocsin.controller.names import Key, Owner
from tocsin.controller.pool.placement import Group
from tocsin.controller.pool.seats import Seat
from tocsin.controller.pool.status import GroupView, PoolView
from tocsin.controller.status.conditions import Verdict
from tocsin.controller.status.reports import Reports, fetch_status, matters
from tocsin.core.status import ResourceStatus
from tocsin.core.waiting import wait_for_event

_LARGEST_REPLY = 32 << 20
_REPLY_SECONDS = 5
# A busy pod's last answer stands until it has missed this many, or every member's status would change and change back.
_MISSES = 3
_LONGEST_WAIT = 10
_FIGURES_SECONDS = 60


@dataclass(slots=True)
class _Told:
    """What a Sensor's status was made from."""

    sensor: Owner
    verdict: Verdict | None
    written: Reports
    previous: Reports


@dataclass(slots=True)
class _Pool:
    owner: Owner
    # None until the end of its first pass.
    view: PoolView | None = None
    targets: Mapping[str, URL] = field(default_factory=dict)
    answers: dict[str, Mapping[str, ResourceStatus] | None] = field(default_factory=dict)
    misses: Counter[str] = field(default_factory=Counter)
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    asking: asyncio.Task[None] | None = None


class Roster:
    def __init__(self, session: aiohttp.ClientSession, changed: Callable[[Key], None]) -> None:
        self._session, self._changed = session, changed
        self._seats: dict[Key, Seat] = {}
        self._told: dict[Key, _Told] = {}
        self._pools: dict[Key, _Pool] = {}

    def seat(self, seat: Seat) -> None:
        if self._seats.get(seat.sensor.key) != seat:
            self.release(seat.sensor.key)
            self._seats[seat.sensor.key] = seat
            self._changed(seat.pool.key)

    def release(self, sensor: Key) -> None:
        if seat := self._seats.pop(sensor, None):
            self._changed(seat.pool.key)

    def seat_of(self, sensor: Key) -> Seat | None:
        return self._seats.get(sensor)

    def seats_in(self, pool: Owner) -> list[Seat]:
        return [seat for seat in self._seats.values() if seat.pool == pool]

    def view_of(self, pool: Owner) -> PoolView | None:
        known = self._pools.get(pool.key)
        return known.view if known and known.owner == pool else None

    def running_uids(self) -> set[str]:
        """The members that any pool's pod last said that it has."""
        return {uid for pool in self._pools.values() for answer in pool.answers.values() for uid in answer or ()}

    def follow(self, sensor: Owner) -> Reports:
        """What pools' pods say of it. `changed` is called when that, or its verdict, is out of date."""
        reports = self.reports_of(sensor)
        if reports or sensor.key in self._seats:
            self._told[sensor.key] = _Told(sensor, self._verdict_of(sensor.key), reports, reports)
        else:
            self._told.pop(sensor.key, None)
        return reports

    def take_over(self, pool: Owner, stored: Iterable[Seat]) -> None:
        """The first time that a pool is met, its members keep their seats until their own passes say otherwise."""
        if pool.key in self._pools and self._pools[pool.key].owner == pool:
            return
        self.forget(pool.key)
        self._pools[pool.key] = _Pool(pool)
        for seat in stored:
            if self._seats.setdefault(seat.sensor.key, seat) is seat:
                self._changed(seat.sensor.key)

    async def show(self, owner: Owner, groups: Mapping[Group, GroupView], targets: Mapping[str, URL]) -> PoolView:
        """The end of a pool's pass. Only pods that are new are waited for."""
        pool = self._pools[owner.key]
        before = pool.view.groups if pool.view else {}
        if targets != pool.targets or _seats_of(groups) != _seats_of(before):
            pool.stirred.set()
        pool.targets = targets
        await self._ask(pool, [name for name in targets if name not in pool.answers])
        pool.view = PoolView(groups, pool.answers)
        pool.asking = pool.asking or asyncio.create_task(self._keep_asking(pool))
        self._call_members(owner.key.namespace, asked=False)
        return pool.view

    def forget(self, key: Key) -> None:
        """Of a Sensor or a pool that is gone."""
        self.release(key)
        self._told.pop(key, None)
        if (pool := self._pools.pop(key, None)) and pool.asking:
            pool.asking.cancel()
            self._call_members(key.namespace, asked=False)

    def close(self) -> None:
        for pool in self._pools.values():
            if pool.asking:
                pool.asking.cancel()

    def reports_of(self, sensor: Owner) -> Reports:
        views = (pool.view for key, pool in self._pools.items() if key.namespace == sensor.key.namespace)
        return {pod: report for view in views if view for pod, report in view.reports_of(sensor.uid).items()}

    def _verdict_of(self, sensor: Key) -> Verdict | None:
        seat = self._seats.get(sensor)
        return view.verdict_of(seat) if seat and (view := self.view_of(seat.pool)) else None

    def _call_members(self, namespace: str, *, asked: bool) -> None:
        for key, told in self._told.items():
            if key.namespace == namespace:
                present = self.reports_of(told.sensor)
                if told.verdict != self._verdict_of(key) or (asked and matters(told.written, told.previous, present)):
                    self._changed(key)
                if asked:
                    told.previous = present

    async def _keep_asking(self, pool: _Pool) -> None:
        """Often after a change, and then less and less so."""
        wait, figures, figured_at = 0.0, None, float("-inf")
        while True:
            await asyncio.sleep(1)
            wait = 0 if await wait_for_event(pool.stirred, wait) else min(wait + 0.5, _LONGEST_WAIT - 1)
            pool.stirred.clear()
            await self._ask(pool, list(pool.targets))
            self._call_members(pool.owner.key.namespace, asked=True)
            if (view := pool.view) is None:
                continue
            if any(view.is_behind(group, pod) for group in view.groups.values() for pod in group.current):
                self._changed(pool.owner.key)
            elif time.monotonic() > figured_at + _FIGURES_SECONDS and (present := view.figures()) != figures:
                figures, figured_at = present, time.monotonic()
                self._changed(pool.owner.key)

    async def _ask(self, pool: _Pool, pods: list[str]) -> None:
        asks = [fetch_status(self._session, pool.targets[pod], _LARGEST_REPLY, _REPLY_SECONDS) for pod in pods]
        for pod, status in zip(pods, await asyncio.gather(*asks), strict=True):
            pool.misses[pod] = 0 if status else pool.misses[pod] + 1
            if status:
                pool.answers[pod] = {each.uid: each for each in status.resources}
            elif pool.misses[pod] >= _MISSES or pod not in pool.answers:
                pool.answers[pod] = None
        for pod in pool.answers.keys() - pool.targets.keys():
            del pool.answers[pod], pool.misses[pod]


def _seats_of(groups: Mapping[Group, GroupView]) -> dict[str, Seat]:
    return {uid: seat for group in groups.values() for uid, seat in group.seats.items()}
