"""What flows through Tocsin: events, and the firings that they cause."""

from typing import Any
from zlib import crc32

from msgspec import Struct

from tocsin.core.times import Micros

# Decoded JSON. Shared between dependencies, rules and triggers, so it is never changed in place.
Json = Any

MAX_DEPTH = 100
# How many subjects one name's events are spread over, by their partition keys. Stored state depends on it.
SHARDS = 64
# The type of every event that a Sensor makes.
SENSOR_MADE = "sensor"

# The roles of what a `window` or `rolling` emits. The idle ones come of time passing with no event.
SUMMARY, EMPTY_SUMMARY, EXPIRY = "summary", "empty", "expiry"
IDLE_ROLES = frozenset({EMPTY_SUMMARY, EXPIRY})


class Event(Struct, array_like=True, gc=False):
    """Stored in journals by position: add fields at the end only."""

    id: str
    source: str
    subject: str
    type: str
    # When the source made it. Past a dependency it is the time that rules go by.
    time: Micros
    data: Json
    traceparent: str = ""
    content_type: str = "application/json"
    # The `source` of the CloudEvent that a webhook was sent. Its `id` is unique only within that.
    sender: str = ""
    # The publications by Sensors that led to it, each as SENSOR/EVENT. Their number is its hops.
    via: tuple[str, ...] = ()
    # In rules only: one of the roles above, and the input that gave it, where a rule reads context.input.
    role: str = ""
    input: str = ""
    partition_key: str = ""

    @property
    def unique_id(self) -> str:
        """What tells a redelivery from another event of the same entry. Stored, and part of firings' IDs."""
        return f"{self.sender}\n{self.id}" if self.sender else self.id


class Firing(Struct, array_like=True, gc=False):
    """A decision that a trigger runs. Stored in journals by position: add fields at the end only."""

    # 32 hex digits, the same on every attempt and after any restart.
    id: str
    trigger: str
    key: str
    time: Micros
    # By the name of the dependency or rule.
    events: dict[str, Event]
    # How often a person has retried it as a kept failure.
    retried: int = 0

    @property
    def traceparent(self) -> str:
        """That of its newest event that has one, or ""."""
        newest, found = 0, ""
        for event in self.events.values():
            if event.traceparent and (not found or event.time >= newest):
                newest, found = event.time, event.traceparent
        return found


def key_hash(key: str) -> int:
    """It picks a key's shard and its partition: never change it."""
    return crc32(key.encode(errors="surrogatepass"))


def too_deep(data: Json, limit: int = MAX_DEPTH) -> bool:
    level = [data]
    for _ in range(limit + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return False
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return True
