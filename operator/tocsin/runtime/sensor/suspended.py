"""A suspended Sensor, read from the bus when someone asks about it. It claims nothing and writes nothing."""

import asyncio
from contextlib import aclosing, suppress

import msgspec

from tocsin.bus.interface import Bus, Position, StreamMissing
from tocsin.bus.subjects import subjects_of
from tocsin.core.errors import ActionResult, TocsinError
from tocsin.core.event import Firing
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.status import Problem, ResourceStatus
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.journal.entries import PLACE
from tocsin.runtime.journal.share import Share
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.lasting.claiming import find_state
from tocsin.runtime.lasting.reading import read_journal
from tocsin.runtime.resizing.shares import Journals
from tocsin.runtime.sensor.place import Place
from tocsin.runtime.sensor.runner import SensorRunner
from tocsin.runtime.sensor.view import LeaderView

SUSPENDED = Problem("Suspended", "spec.suspend is set")


class _NoAction:
    async def perform(self, firing: Firing) -> ActionResult:
        raise TocsinError("a suspended Sensor does not act")

    def launcher(self) -> None:
        pass

    async def close(self) -> None:
        """It has no client."""


class SuspendedSensor(SensorRunner):
    def __init__(self, spec: SensorSpec, identity: Identity, bus: Bus, secrets: Secrets) -> None:
        never = asyncio.Event()
        super().__init__(spec, identity, bus, secrets, holder="", stopping=never, performer_of=lambda _: _NoAction())
        self._read_up_to: int | None = None
        self._unread = 0
        # An edit of spec.partitions takes effect only once it runs again.
        self.stored_partitions = 0
        self._turn = asyncio.Lock()

    async def look(self) -> None:
        """The journal is read again only if it has changed."""
        async with self._turn:
            bus, last = self.parts.bus, 0
            self._move_in(await find_state(bus, self.identity, self.spec.state))
            with suppress(StreamMissing):
                last = (await bus.journal(self.identity).bounds()).last
            if last != self._read_up_to:
                await self._read()
                self._read_up_to = last
            assert self._leader
            await self._leader.delivery.failed.recount()
            if (position := self._leader.journalled.position) != Position(0, 0) or last:
                engine, seq = self._leader.engine, position.seq and position.seq + 1
                subjects = subjects_of(bus, engine.subjects, engine.shards)
                async with aclosing(
                    await bus.events.read(seq=seq, time=position.arrival + 1, subjects=subjects)
                ) as reader:
                    self._unread = await reader.backlog()

    async def _read(self) -> None:
        bus, now = self.parts.bus, self.parts.clock()
        journal = bus.journal(self.identity)
        recovered = await read_journal(journal)
        stored = recovered.entries.get(PLACE)
        place = msgspec.json.decode(stored, type=Place) if stored else Place(Position(0, 0), now, now)
        share = await Journals(bus, self.identity).stored_share(self.spec.partitions) or Share(self.spec.partitions)
        self.stored_partitions = len(share.resize.journals) if share.resize else share.count
        unused = Writer(journal, recovered, "", self.identity, share, bus.max_payload, lambda: None, None)
        self._leader = await self._recover(unused, recovered.entries, place)
        self.view = LeaderView(self._leader, self._leader.engine.plan)

    async def _breathe(self, writer: Writer) -> None:
        await asyncio.sleep(0)

    def _problem(self) -> Problem:
        return SUSPENDED

    def status(self) -> ResourceStatus:
        status = super().status()
        status.lag, status.leader = self._unread, False
        return status
