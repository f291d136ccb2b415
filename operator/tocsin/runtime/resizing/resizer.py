"""One partition's part in resizes, for as long as this process leads its journal."""

import asyncio
from collections.abc import Coroutine, Mapping
from typing import Any

from msgspec import structs

from tocsin.core.clock import Clock
from tocsin.core.spec import ConfigMapRef
from tocsin.core.status import Problem
from tocsin.core.waiting import alongside
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.share import Point, Resize, Step
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.resizing.conductor import Conductor
from tocsin.runtime.resizing.mover import Mover
from tocsin.runtime.resizing.orders import WAITING_SECONDS, Orders
from tocsin.runtime.resizing.shares import unfinished
from tocsin.runtime.sensor.leader import Leader
from tocsin.runtime.sensor.parts import SensorParts
from tocsin.runtime.telemetry.problems import Reason

# After an edit, a partition waits this long for the others' new pods, before it reads on by the logic from before it.
_PATIENCE_SECONDS = 10
_REROUTING = "an edit that can give events to other partitions takes effect in all of them at once"


class Resizer:
    def __init__(self, parts: SensorParts, orders: Orders, writer: Writer) -> None:
        self._parts, self._orders, self._writer = parts, orders, writer
        self._number, self._wanted = parts.identity.partition, orders.wanted
        self._conductor = Conductor(parts.bus, parts.identity, orders)
        self._mover: Mover | None = None
        self._hindrance = ""
        if self._is_unsettled:
            orders.look_now()

    @property
    def _is_unsettled(self) -> bool:
        share = self._writer.share
        return not self._wanted.is_met_by(share) or bool(share.resize) or self._number >= self._wanted.count

    @property
    def _resize(self) -> Resize | None:
        return unfinished(self._orders.resize, self._writer.share, self._number)

    @property
    def needs_engine(self) -> bool:
        share, resize = self._writer.share, self._resize
        return self._number < share.count and share.step < Step.PACK and not (resize and resize.order >= Step.PACK)

    @property
    def is_moving(self) -> bool:
        return self._mover is not None

    @property
    def note(self) -> Problem | None:
        """For the status."""
        share, resize = self._writer.share, self._orders.resize
        if not self._is_unsettled:
            return None
        before, after = (resize.before, resize.after) if resize else (share.count, self._wanted.count)
        as_before = " as before the edit" if share.count > 1 and share.routing != self._wanted.routing else ""
        doing = self._mover.doing if self._mover else f"running meanwhile{as_before}{self._hindrance}"
        waits = f"; it waits for {self._conductor.waits_for}" if self._conductor.waits_for else ""
        change = f"partitions is going from {before} to {after}" if before != after else _REROUTING
        return Reason.RESIZING.problem(f"{change}, and partition {self._number} is {doing}{waits}")

    def _conducting(self, journal: Journal, clock: Clock) -> list[Coroutine[Any, Any, None]]:
        return [self._conductor.run(self._writer, journal, clock)] if self._number == 0 else []

    async def move(self, entries: dict[str, bytes], tables: Mapping[ConfigMapRef, str]) -> None:
        mover = self._mover = Mover(self._parts, self._orders, self._writer, entries, tables)
        await mover.run(*self._conducting(mover.journal, self._parts.clock))

    async def accompany(self, leader: Leader) -> None:
        """Returns when the leader is to stop: since the process does, or to hand over its state."""
        if self._wanted.count == 1 and not self._is_unsettled:
            await self._parts.stopping.wait()
            return
        async with alongside() as spawn:
            ends = [spawn(self._follow(leader)), spawn(self._wait_for_stop())]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)

    async def _wait_for_stop(self) -> None:
        await self._parts.stopping.wait()

    async def _follow(self, leader: Leader) -> None:
        await leader.clock.known.wait()
        async with alongside(*self._conducting(leader.journal, leader.clock.now)):
            if not (resize := await self._wait_for_resize(leader)):
                return
            brake = leader.brake()
            await leader.journal.stored()
            if self._writer.share.step < Step.HOLD:
                held_at = Point(leader.journalled.position, leader.journalled.now)
                # The first partition has the whole plan already, and the others a copy in case its journal is lost.
                plan = self._writer.share.resize or Resize(resize.number, resize.before, resize.after)
                await self._announce(leader, step=Step.HOLD, held_at=held_at, resize=plan)
            if (resize := await self._ordered(Step.REACH)).order is Step.REACH:
                assert resize.target
                brake.aim(resize.target, leader.clock.now)
                leader.journal.wake.set()
                await brake.reached.wait()
                await leader.journal.stored()
                await self._announce(leader, step=Step.REACH)
                await self._ordered(Step.PACK)

    async def _announce(self, leader: Leader, **changes: Any) -> None:
        """What it says must be in the journal already, since any record may be the one to carry it."""
        self._writer.share = structs.replace(self._writer.share, **changes)
        await leader.journal.stored()

    async def _wait_for_resize(self, leader: Leader) -> Resize | None:
        """None if the journal is to be led anew, by the spec."""
        wanted, now = self._wanted, asyncio.get_running_loop().time
        patient_until = now() + _PATIENCE_SECONDS if leader.is_before_edit and not self._writer.share.step else None
        while not (resize := self._resize):
            share, first = self._writer.share, self._orders.first
            if wanted.is_met_by(share) and (not first or wanted.is_met_by(first)):
                await self._orders.changed()
                continue
            if (
                self._number
                and first
                and wanted.is_met_by(first)
                and (first.resizes, first.count) == (share.resizes, share.count)
            ):
                # Their state named no routing, and each took its own pod's. No resize will come to settle that.
                await self._announce(leader, routing=first.routing)
                return None
            if patient_until and (self._hindrance or now() > patient_until):
                leader.release_brake()
                patient_until = None
            if leader.is_reading_restored:
                # Only a commit finds that it has passed them, and an idle Sensor in a pool makes none.
                leader.journal.touch(WAITING_SECONDS)
            hindrance = self._hindrance_of(leader)
            self._hindrance, ready_for = (
                (f", and cannot begin while {hindrance}", 0) if hindrance else ("", wanted.count)
            )
            if ready_for != self._writer.share.ready_for:
                await self._announce(leader, ready_for=ready_for, ready_with=wanted.routing)
            await asyncio.sleep(WAITING_SECONDS / 2)
        return resize

    def _hindrance_of(self, leader: Leader) -> str:
        """The others stop reading to wait for this one, so it must be able to read on, and there must be room."""
        delivery, room = leader.delivery, self._parts.bus.room
        if room.is_full or room.is_filling:
            return "the bus is short of room"
        if delivery.halting.halt:
            return "errorOnFailedRound has stopped it"
        if delivery.dispatcher.backlogs and delivery.dispatcher.backlogs_are_full:
            return "its suspended firings fill state.maxSuspendedBytes"
        return "it reads restored events" if leader.is_reading_restored else ""

    async def _ordered(self, step: Step) -> Resize:
        while not ((resize := self._resize) and resize.order >= step):
            await self._orders.changed()
        return resize
