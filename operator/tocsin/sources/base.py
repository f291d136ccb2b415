"""What every source is, and what the runtime lends it."""

from __future__ import annotations

import hashlib
import re
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, ClassVar, Protocol
from zoneinfo import ZoneInfo

from pydantic import Field

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Json
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Checkpoint, Publisher, Secrets
from tocsin.core.spec import Spec
from tocsin.core.times import Micros, to_datetime
from tocsin.languages.cel import cel_text
from tocsin.languages.expr_lang import SourceFilterText, compile_source_filter

if TYPE_CHECKING:
    from tocsin.net.server import HttpServers

_PLAIN_ID = re.compile(r"[!-~]([ -~]{0,254}[!-~])?")


class DropCounter(Protocol):
    def __call__(self, reason: str, sentence: str, count: int = 1) -> None:
        """Count messages that are passed over: a fixed word for the metric, and a sentence with no event data."""


@dataclass(frozen=True, slots=True)
class SourceContext:
    identity: Identity
    event_name: str
    publisher: Publisher
    secrets: Secrets
    # Only an entry that runs singly may use it.
    checkpoint: Checkpoint
    servers: HttpServers
    # Call once an event sent now would be received.
    ready: Callable[[], None]
    dropped: DropCounter
    # Report trouble that does not stop the listener, such as a hook that cannot be registered. "" clears it.
    warn: Callable[[str], None]


class Source(Spec):
    """One named event of an EventSource: its fields and its behaviour."""

    # True if one replica at a time may run it. It then runs under the lease, and has a checkpoint.
    singly: ClassVar[bool] = True
    # True if its pod needs a ServiceAccount token.
    needs_kubernetes: ClassVar[bool] = False
    # Its events' `type`, where Argo does not use the key of its type in the spec.
    type_on_bus: ClassVar[str] = ""

    metadata: dict[str, str] = Field({}, description="Added to each event's data, as metadata.")
    partition_key: Annotated[str, cel_text("data", "context")] | None = Field(
        None,
        description="CEL for context.partitionKey. Argo's Sensors do not see such events.",
    )

    @abstractmethod
    async def run(self, context: SourceContext) -> None:
        """Listen until cancelled. After an exception it is run again, with backoff, for ever; a return is final."""

    @property
    def runs_singly(self) -> bool:
        return self.singly

    @property
    def listen_port(self) -> int | None:
        """The port that it serves on, if it is sent its events."""
        return None

    def with_metadata(self, data: dict[str, Json]) -> dict[str, Json]:
        """The data with the entry's metadata, which is left out when empty."""
        return {**data, "metadata": self.metadata} if self.metadata else data

    def load_client(self) -> None:
        """Import the client library, so that a missing extra is reported at the start."""

    def rejection(self, data: Json) -> str | None:
        """Why the entry's filter drops this event, or None if it passes."""
        return None

    def retry_wait(self, failures: int, draw: float) -> float:
        """Seconds before the next run, after that many failures in a row; `draw` is random, in [0, 1)."""
        return min(0.25 * 2.0 ** min(failures, 10), 5) * (1 + draw / 2)

    def inspect(self, saved: Json) -> Json:
        """What `tocsin state` shows of this entry, given its checkpoint."""
        return saved


@dataclass(slots=True)
class UnsavedCheckpoint:
    """For an entry that is spread over the replicas, whose broker alone keeps its place."""

    value: Json = None

    def load(self) -> Json:
        return self.value

    async def save(self, value: Json) -> None:
        self.value = value


class SourceFilter(Spec):
    """Drops events before they reach the bus. Their sender is still told that they were delivered."""

    expression: SourceFilterText | None = Field(None, description="An expr-lang test over the data's top-level keys.")


class FilteredSource(Source):
    """A source with Argo's `filter.expression`. The publisher asks `rejection`, so `run` need not."""

    filter: SourceFilter | None = Field(None, description="Keeps only the events that pass.")

    @cached_property
    def _test(self) -> Callable[[Json], Json] | None:
        return compile_source_filter(self.filter.expression) if self.filter and self.filter.expression else None

    def rejection(self, data: Json) -> str | None:
        if self._test is None:
            return None
        try:
            verdict = self._test(data)
        except EvaluationError as error:
            return f"filter.expression failed: {error}"
        if verdict is True:
            return None
        return "filter.expression is false" if verdict is False else "filter.expression gives neither true nor false"


def go_time(instant: Micros, zone: str = "UTC") -> str:
    """A time as Go prints it, which is how Argo's events hold it: 2026-01-02 03:04:05.678 +0000 UTC."""
    moment = to_datetime(instant).astimezone(ZoneInfo(zone))
    fraction = f".{moment.microsecond:06}".rstrip("0").rstrip(".")
    return f"{moment.year:04}-{moment:%m-%d %H:%M:%S}{fraction} {moment:%z %Z}"


def usable_id(sender_id: Json) -> str | None:
    """The sender's ID as it is or, if it is unfit for a header, a hash of it."""
    if not sender_id or not isinstance(sender_id, str):
        return None
    return sender_id if _PLAIN_ID.fullmatch(sender_id) else hashlib.sha256(sender_id.encode()).hexdigest()[:32]
