"""Who may write a journal. Claims and heartbeats are ordinary records, so the fence decides every race."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, nullcontext, suppress

import structlog

from tocsin.bus.interface import Bus, Reader
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity
from tocsin.core.status import Problem
from tocsin.core.waiting import wait_for_any, wait_for_event
from tocsin.runtime.journal.entries import PLACE
from tocsin.runtime.journal.holes import skip_holes
from tocsin.runtime.journal.presence import Presence, Watch
from tocsin.runtime.journal.record import LEASE_SECONDS, Header
from tocsin.runtime.journal.recovery import Recovery
from tocsin.runtime.journal.share import Share
from tocsin.runtime.journal.writer import Deposed, GaveUp, Writer
from tocsin.runtime.telemetry.problems import Reason

log = structlog.get_logger()

_STUCK_SECONDS = 60
_LOOK_SECONDS = 0.25
# A pod whose resource has lost the journal to another stays away until that one has been silent for this long.
_OUSTED_SECONDS = 300

Lead = Callable[[Writer, Recovery], Awaitable[None]]
# From a journal's newest record to the share that its next writer begins with, or None to read it again.
ShareFor = Callable[[Header | None], Awaitable[Share | None]]


async def _undivided(last: Header | None) -> Share:
    return Share()


class Lease:
    def __init__(
        self,
        bus: Bus,
        owner: Identity,
        holder: str,
        stopping: asyncio.Event,
        share_for: ShareFor = _undivided,
        presence: Presence | None = None,
    ) -> None:
        self.writer: Writer | None = None
        # What a standby knows, once it has read to the journal's end.
        self.followed: Recovery | None = None
        self._bus = bus
        self._owner = owner
        self._presence = presence
        # The heartbeat of the leader's process, if it has one for all its Sensors.
        self._watch: Watch | None = None
        self._stream = bus.journal(owner, is_busy=presence is None)
        self._generation = owner.generation
        self._share_for = share_for
        self._holder = holder
        self._stopping = stopping
        self._trouble = ""
        self._pulsed_at = asyncio.get_running_loop().time()
        self._displaced = False
        self._heard_at = self._pulsed_at

    def pulse(self) -> None:
        self._pulsed_at = asyncio.get_running_loop().time()

    def held_up(self, trouble: str) -> None:
        """Before `serve`."""
        self._trouble = trouble
        self.pulse()

    @property
    def stuck(self) -> bool:
        """Leader and standby both come by here every few seconds, even with the bus away."""
        pulsed_at = self._presence.tried_at if self._presence else self._pulsed_at
        return asyncio.get_running_loop().time() > pulsed_at + _STUCK_SECONDS

    @property
    def problem(self) -> Problem | None:
        trouble = self._bus.trouble or self._trouble
        if self.writer and not self.writer.may_act():
            trouble = trouble or self.writer.trouble
        if self._presence and not self._presence.is_fresh():
            trouble = trouble or self._presence.trouble
        if self._bus.room.is_full and not self._bus.trouble and (trouble or not (self.writer or self.followed)):
            return Reason.BUS_FULL.problem(self._bus.room.describe())
        if trouble:
            return Reason.BUS_UNREACHABLE.problem(trouble)
        if self.followed and self._superseded(self.followed):
            return Reason.SUPERSEDED.problem("a newer generation of the spec, or a successor, has taken over")
        return None if self.writer or self.followed else Reason.RECOVERING.problem("reading the journal")

    async def serve(self, lead: Lead) -> None:
        """Stand by, and lead whenever the lease can be had, until told to stop."""
        while not self._stopping.is_set():
            self.pulse()
            try:
                recovered = await self._stand_by()
                share = await self._share_for(recovered.last_counted) if recovered else None
            except BusUnavailable as error:
                self._trouble = str(error)
                await wait_for_event(self._stopping, _LOOK_SECONDS)
                continue
            finally:
                self.followed = None
            if recovered and share:
                await self._claim_and_lead(recovered, share, lead)

    async def _claim_and_lead(self, recovered: Recovery, share: Share, lead: Lead) -> None:
        recovered.check_whole()
        writer = Writer(
            self._stream,
            recovered,
            self._holder,
            self._owner,
            share,
            self._bus.max_payload,
            self.pulse,
            self._presence,
        )
        is_displaced = False
        try:
            if self._bus.room.is_full:
                # The last leader may have ended between a snapshot and its trim, which needs no room.
                with suppress(BusUnavailable):
                    await self._stream.trim(writer.base if recovered.last_counted else 0)
            await writer.write(b"{}")
            self.writer = writer
            if self._presence:
                self._presence.moved_on(self._owner)
            log.info("leading")
            await lead(writer, recovered)
        except Deposed as why:
            # Two live processes with one name must not take the lease from each other for ever.
            self._displaced = is_displaced = not isinstance(why, GaveUp)
            log.info("standing by", cause=str(why))
        finally:
            self.writer = None
            if self._presence:
                self._presence.leave(self._owner, writer.name)
                if writer.has_released or is_displaced:
                    self._presence.moved_on(self._owner)

    async def _stand_by(self) -> Recovery | None:
        """Returns what the journal holds once it may be claimed, or None to be called again."""
        presence = self._presence
        if presence and not await wait_for_event(presence.began, _LOOK_SECONDS):
            return None
        if presence:
            await presence.turnstile.wait()
        async with presence.turns if presence else nullcontext():
            await self._stream.ensure()
            bounds = await self._stream.bounds()
            recovery, reader = Recovery(0 if bounds.count else bounds.last), await self._stream.read()
        self._trouble = ""
        async with aclosing(reader):
            if await self._follow(reader, recovery, bounds.last):
                return recovery
        if presence and (last := self._pooled_leader(recovery)):
            # A pool's standby keeps neither a reader nor the state, or a thousand idle Sensors would cost as many.
            recovery.entries = {name: entry for name, entry in recovery.entries.items() if name == PLACE}
            with presence.watching(last) as (self._watch, gone):
                await wait_for_any(gone, self._stopping)
        return None

    async def _follow(self, reader: Reader, recovery: Recovery, end: int) -> bool:
        """True once the journal may be claimed. False at a stop, or if there is a cheaper way to wait."""
        loop = asyncio.get_running_loop()
        heard_at = self._heard_at = loop.time()
        while not self._stopping.is_set():
            self.pulse()
            if loop.time() > heard_at + LEASE_SECONDS / 2:
                # The silence may be our reader's, or the bus's in an election. Neither is the leader's fault.
                try:
                    end = (await self._stream.bounds()).last
                except BusUnavailable:
                    heard_at = loop.time()
            if recovery.last_read >= end and not recovery.is_whole:
                # A trim has overtaken us, and the end of the snapshot behind which it cut may be still to come.
                end = (await self._stream.bounds()).last
            if recovery.last_read >= end:
                self.followed = recovery
                if await self._may_claim(recovery, silence=loop.time() - heard_at):
                    return True
                if self._presence and self._pooled_leader(recovery):
                    return False
            batch = await reader.take(_LOOK_SECONDS)
            for message in batch:
                if recovery.read(message):
                    heard_at = self._heard_at = loop.time()
            if not batch and 0 < recovery.last_read < end:
                recovery.last_read = await skip_holes(self._stream, recovery.last_read)
        return False

    def _pooled_leader(self, recovery: Recovery) -> Header | None:
        """A standby is ready only once it has seen a place stored, so it follows a new journal that far."""
        last = recovery.last_counted
        return last if last and last.presence and PLACE in recovery.entries and not self._superseded(recovery) else None

    def _superseded(self, recovery: Recovery) -> bool:
        if (last := recovery.last_counted) is None:
            return False
        if last.heir == self._owner.heir:
            return last.generation > self._generation
        heir, _, generation = last.ousted.rpartition("/")
        is_ousted = bool(generation) and heir == self._owner.heir and int(generation) >= self._generation
        return is_ousted and asyncio.get_running_loop().time() < self._heard_at + _OUSTED_SECONDS

    async def _may_claim(self, recovery: Recovery, silence: float) -> bool:
        last = recovery.last_counted
        if last is None:
            return True
        if self._superseded(recovery):
            return False
        # One process may run both a resource that is stopping and its successor.
        is_ours = last.heir == self._owner.heir
        if last.released or (is_ours and last.holder == self._holder and not self._displaced):
            return True
        if not last.presence:
            return silence >= LEASE_SECONDS
        if is_ours and self._presence and last.presence == self._presence.name:
            return True
        if not (self._watch and self._watch.name == last.presence):
            self._watch = Watch(self._bus.presences(), last.presence)
        # Asked afresh, since the process may have come back, and claimed again, since it was last looked for.
        await self._watch.look()
        return self._watch.has_gone(last)
