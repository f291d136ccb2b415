"""Who may write a journal. Claims and heartbeats are ordinary records, so the fence decides every race."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

import structlog

from tocsin.bus.interface import Bus
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity
from tocsin.core.status import Problem
from tocsin.core.waiting import wait_for_event
from tocsin.runtime.journal.recovery import Recovery
from tocsin.runtime.journal.writer import LEASE_SECONDS, Deposed, GaveUp, Writer
from tocsin.runtime.telemetry.problems import Reason

log = structlog.get_logger()

_STUCK_SECONDS = 60
_LOOK_SECONDS = 0.25

Lead = Callable[[Writer, Recovery], Awaitable[None]]


class Lease:
    def __init__(self, bus: Bus, owner: Identity, holder: str, stopping: asyncio.Event, partitions: int = 1) -> None:
        self.writer: Writer | None = None
        # What a standby knows, once it has read to the journal's end.
        self.followed: Recovery | None = None
        self._bus = bus
        self._stream = bus.journal(owner)
        self._generation = owner.generation
        self._partitions = partitions
        self._holder = holder
        self._stopping = stopping
        self._trouble = ""
        self._pulsed_at = asyncio.get_running_loop().time()
        self._displaced = False

    def pulse(self) -> None:
        self._pulsed_at = asyncio.get_running_loop().time()

    @property
    def stuck(self) -> bool:
        """Leader and standby both come by here every few seconds, even with the bus away."""
        return asyncio.get_running_loop().time() > self._pulsed_at + _STUCK_SECONDS

    @property
    def problem(self) -> Problem | None:
        trouble = self._bus.trouble or self._trouble
        if self.writer and not self.writer.may_act():
            trouble = trouble or self.writer.trouble
        if self._bus.room.is_full and not self._bus.trouble and (trouble or not (self.writer or self.followed)):
            return Reason.BUS_FULL.problem(self._bus.room.describe())
        if trouble:
            return Reason.BUS_UNREACHABLE.problem(trouble)
        if self.followed and self._superseded(self.followed):
            return Reason.SUPERSEDED.problem("a newer generation of the spec has taken over")
        return None if self.writer or self.followed else Reason.RECOVERING.problem("reading the journal")

    async def serve(self, lead: Lead) -> None:
        """Stand by, and lead whenever the lease can be had, until told to stop."""
        while not self._stopping.is_set():
            self.pulse()
            try:
                recovered = await self._stand_by()
            except BusUnavailable as error:
                self._trouble = str(error)
                await wait_for_event(self._stopping, _LOOK_SECONDS)
                continue
            finally:
                self.followed = None
            if recovered:
                await self._claim_and_lead(recovered, lead)

    async def _claim_and_lead(self, recovered: Recovery, lead: Lead) -> None:
        recovered.check_whole()
        writer = Writer(
            self._stream, recovered, self._holder, self._generation, self._partitions, self._bus.max_payload, self.pulse
        )
        try:
            if self._bus.room.is_full:
                # The last leader may have ended between a snapshot and its trim, which needs no room.
                with suppress(BusUnavailable):
                    await self._stream.trim(writer.base if recovered.last_counted else 0)
            await writer.write(b"{}")
            self.writer = writer
            log.info("leading")
            await lead(writer, recovered)
        except Deposed as why:
            # Two live processes with one name must not take the lease from each other for ever.
            self._displaced = not isinstance(why, GaveUp)
            log.info("standing by", cause=str(why))
        finally:
            self.writer = None

    async def _stand_by(self) -> Recovery | None:
        loop = asyncio.get_running_loop()
        await self._stream.ensure()
        bounds = await self._stream.bounds()
        recovery = Recovery(0 if bounds.count else bounds.last)
        async with aclosing(await self._stream.read()) as reader:
            self._trouble = ""
            heard_at = loop.time()
            while not self._stopping.is_set():
                self.pulse()
                if loop.time() > heard_at + LEASE_SECONDS / 2:
                    # The silence may be our reader's, or the bus's in an election. Neither is the leader's fault.
                    try:
                        bounds = await self._stream.bounds()
                    except BusUnavailable:
                        heard_at = loop.time()
                if recovery.last_read >= bounds.last:
                    self.followed = recovery
                    if self._may_claim(recovery, silence=loop.time() - heard_at):
                        return recovery
                for message in await reader.take(_LOOK_SECONDS):
                    if recovery.read(message):
                        heard_at = loop.time()
        return None

    def _superseded(self, recovery: Recovery) -> bool:
        return bool(recovery.last_counted and recovery.last_counted.generation > self._generation)

    def _may_claim(self, recovery: Recovery, silence: float) -> bool:
        last = recovery.last_counted
        if last is None:
            return True
        restarted = last.holder == self._holder and not self._displaced
        return not self._superseded(recovery) and (last.released or restarted or silence >= LEASE_SECONDS)
