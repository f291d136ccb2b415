"""The `redisStream` source: a consumer group on Redis streams."""

import time
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import Field

from tocsin.clients.broker import HEARTBEAT
from tocsin.clients.redis import RedisServer, load_redis
from tocsin.core.event import Json
from tocsin.sources.base import SourceContext
from tocsin.sources.relay import BrokerSource, Message, relay

# Argo's names, so that a migrated source carries on where Argo stopped, with what it left pending.
_GROUP = "argo-events-cg"
_CONSUMER = "argo-events-worker"
# An entry that another member of the group has held for this many seconds is taken over.
ABANDONED_AFTER = 60
_DELETED = "an entry was deleted from its stream before the bus had it"


def _order(entry_id: bytes) -> list[int]:
    return [int(part) for part in entry_id.split(b"-")]


class RedisStreamSource(BrokerSource, RedisServer):
    """Entries of Redis streams, from the group's creation on. Each is acknowledged once the bus has it."""

    streams: list[Annotated[str, Field(min_length=1)]] = Field(
        min_length=1, description="The streams' keys. One that is missing is created."
    )
    consumer_group: str = Field(_GROUP, description="The group to read through. Its members share the entries.")
    max_msg_count_per_read: int = Field(10, ge=0, le=10_000, description="Entries per stream and read. 0 means 10.")

    @property
    def _group(self) -> str:
        return self.consumer_group or _GROUP

    def load_client(self) -> None:
        load_redis()

    async def listen(self, context: SourceContext) -> None:
        async with self.connected(context.secrets) as client:
            for stream in self.streams:
                await self._ensure_group(client, stream)
            await self._count_trimmed(context, client)
            context.ready()
            while True:
                for stream in self.streams:
                    await self._claim_abandoned(context, client, stream)
                # "0" asks for what we were given and have not acknowledged, ">" for what nobody was given.
                while await self._read(context, client, "0"):
                    pass
                until = time.monotonic() + ABANDONED_AFTER / 2
                while time.monotonic() < until:
                    await self._count_trimmed(context, client)
                    await self._read(context, client, ">")

    async def _ensure_group(self, client: Any, stream: str) -> None:
        from redis.exceptions import ResponseError

        try:
            await client.xgroup_create(stream, self._group, "$", mkstream=True)
        except ResponseError as error:
            if not str(error).startswith("BUSYGROUP"):
                raise

    async def _count_trimmed(self, context: SourceContext, client: Any) -> None:
        """Redis moves a group past what is trimmed, and tells nobody."""
        from redis.exceptions import NoPermissionError

        try:
            for stream in self.streams:
                async with client.pipeline() as together:
                    info, groups = await together.xinfo_stream(stream).xinfo_groups(stream).execute()
                for group in groups:
                    if group["name"].decode(errors="replace") == self._group:
                        await self._settle(context, client, stream, info, group)
        except NoPermissionError:
            context.warn("entries that are trimmed unread cannot be counted: allow XINFO, XGROUP, MULTI and EXEC")

    async def _settle(self, context: SourceContext, client: Any, stream: str, info: Any, group: Any) -> None:
        """Counts what the group has missed, and corrects the group's own count, so that it is counted once."""
        place, newest = group["last-delivered-id"], info["last-generated-id"]
        is_overtaken = place != newest and (not info["length"] or _order(place) < _order(info["first-entry"][0]))
        if place != newest and not is_overtaken:
            return
        unread = info["length"] if is_overtaken else 0
        # Redis 6 has neither count, and Redis 7 has none for a group that has not read yet.
        added, read = info.get("entries-added"), group.get("entries-read")
        lost = int(not unread and is_overtaken) if added is None or read is None else added - unread - read
        if lost > 0:
            context.dropped("gap", f"entries of {stream} were trimmed before they were read", lost)
        if lost or (added is not None and read is None):
            count = () if added is None else ("ENTRIESREAD", added - unread)
            await client.execute_command("XGROUP SETID", stream, self._group, place if unread else newest, *count)

    async def _claim_abandoned(self, context: SourceContext, client: Any, stream: str) -> None:
        cursor = b"0"
        while cursor != b"0-0":
            # Since Redis 7 a third item lists the entries that were deleted meanwhile.
            cursor, _, *deleted = await client.xautoclaim(
                stream, self._group, _CONSUMER, ABANDONED_AFTER * 1000, cursor, self.max_msg_count_per_read or 10
            )
            for _ in deleted[0] if deleted else ():
                context.dropped("deleted", _DELETED)

    async def _read(self, context: SourceContext, client: Any, after: str) -> bool:
        positions = dict.fromkeys(self.streams, after)
        count = self.max_msg_count_per_read or 10
        found = await client.xreadgroup(self._group, _CONSUMER, positions, count, HEARTBEAT * 1000)
        for key, entries in found:
            for entry_id, values in entries:
                stream, name = key.decode(), entry_id.decode()
                if values:
                    event_id = f"{quote(stream, safe=':')}:{name}"
                    await relay(context, Message(partial(self._data, stream, name, values), event_id))
                else:
                    context.dropped("deleted", _DELETED)
            if entries:
                await client.xack(key, self._group, *(entry_id for entry_id, _ in entries))
        return any(entries for _, entries in found)

    def _data(self, stream: str, entry_id: str, values: dict[bytes, bytes]) -> Json:
        fields = {name.decode(errors="replace"): value.decode(errors="replace") for name, value in values.items()}
        return self.with_metadata({"stream": stream, "message_id": entry_id, "values": fields})
