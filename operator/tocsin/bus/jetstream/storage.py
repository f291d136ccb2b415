"""How much room JetStream has, and the stream that holds some of it spare."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tocsin.bus.address import BusAddress
from tocsin.bus.interface import StreamMissing
from tocsin.bus.jetstream.connection import Connection, Refusal
from tocsin.bus.jetstream.stream import ResourceStream
from tocsin.bus.room import Usage

SPARE = "tocsin_spare"
_PIECES = 16
_NO_ROOM_TO_RESERVE = (10005, 10047)
# A bus that holds less is not asked for its limit, unless it is full already.
_WORTH_ASKING = 12 << 20
_FAR_OFF = 256 << 20
_ASK_AGAIN_SECONDS = 600
_HALVINGS = 7


class JetStreamStorage:
    def __init__(
        self,
        connection: Callable[[], Connection],
        address: BusAddress,
        event_settings: dict[str, Any],
        config: Callable[..., dict[str, Any]],
    ) -> None:
        """`event_settings` is kept up to date by the caller."""
        self._connection = connection
        self._capacity = address.capacity
        self._events = event_settings
        self._spare = ResourceStream(connection, SPARE, lambda: config(f"{SPARE}.*", max_msgs_per_subject=1))
        self._spare_seen_at = 0
        # What was learnt of a server's own limit: the limit, or else a size that it is above, and until when it holds.
        self._limit = self._limit_above = 0
        self._known_until = 0.0

    async def usage(self, is_full: bool) -> Usage:
        """For one server of a cluster."""
        account, copies = await self._connection().api("INFO"), self._events.get("num_replicas", 1)
        event_cap = max(0, self._events.get("max_bytes", 0))
        # A tier's figures count one copy, and a whole account's count them all.
        tier = account.get("tiers", {}).get(f"R{copies}")
        used, stated = account["storage"] // copies, account["limits"]["max_storage"] // copies
        if tier:
            used, stated = tier["storage"] // copies, tier["limits"]["max_storage"]
        if self._capacity:
            # Whoever gave the events more than the volume knows that its size is not enforced.
            return Usage(used, max(self._capacity, event_cap * 11 // 10), event_cap, is_exact=True)
        if stated > 0:
            return Usage(used, stated, event_cap, is_exact=not tier)
        is_stale = asyncio.get_running_loop().time() > self._known_until or 0 < self._limit_above < 2 * used
        if is_stale and (is_full or used > _WORTH_ASKING):
            taken = max(event_cap, account.get("reserved_storage", 0) // copies, used if copies > 1 else 0)
            await self._find_limit(used, taken)
        return Usage(used, self._limit if self._limit > 0.9 * used else 0, event_cap)

    async def _find_limit(self, used: int, taken: int) -> None:
        """No request tells max_file_store, but the server refuses a stream whose cap would not fit under it."""
        self._known_until = asyncio.get_running_loop().time() + _ASK_AGAIN_SECONDS
        self._limit = self._limit_above = 0
        fits, too_much = 0, max(_FAR_OFF, 8 * used)
        if await self._can_reserve(too_much):
            self._limit_above = taken + too_much
            return
        for _ in range(_HALVINGS):
            middle = (fits + too_much) // 2
            fits, too_much = (middle, too_much) if await self._can_reserve(middle) else (fits, middle)
        self._limit = taken + (fits + too_much) // 2

    async def _can_reserve(self, size: int) -> bool:
        name = f"tocsin_probe_{secrets.token_hex(6)}"
        try:
            await self._connection().api(f"STREAM.CREATE.{name}", {"name": name, "max_bytes": size})
        except Refusal as refusal:
            if refusal.code in _NO_ROOM_TO_RESERVE:
                return False
            raise
        finally:
            # Also after a time-out, and when this task is cancelled.
            self._connection().send(f"$JS.API.STREAM.DELETE.{name}", b"", "tocsin_probe")
        return True

    async def hold_spare(self, size: int) -> bool:
        try:
            bounds = await self._spare.bounds()
        except StreamMissing:
            await self._spare.ensure()
            bounds = await self._spare.bounds()
        if bounds.count == _PIECES:
            await self._spare.ensure()
            return True
        # Another process may be at it.
        is_busy, self._spare_seen_at = bounds.last != self._spare_seen_at, bounds.last
        if is_busy:
            return False
        piece = bytes(min(size // _PIECES, self._connection().client.max_payload))
        seqs = [await self._spare.append(piece, str(number)) for number in range(_PIECES * 3 // 2)]
        for seq in seqs[_PIECES:]:
            await self._spare.delete(seq)
        return True

    async def release_spare(self) -> None:
        with suppress(StreamMissing):
            await self._connection().api(f"STREAM.PURGE.{SPARE}")
