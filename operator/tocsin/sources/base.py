"""What every source is, and what the runtime lends it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from tocsin.core.event import Json
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Checkpoint, Publisher, Secrets
from tocsin.core.spec import Spec

if TYPE_CHECKING:
    from tocsin.clients.http_server import HttpServers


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
    # Count a message that is passed over: a fixed word for the metric, and a sentence with no event data.
    dropped: Callable[[str, str], None]
    # Report trouble that does not stop the listener, such as a hook that cannot be registered. "" clears it.
    warn: Callable[[str], None]


class Source(Spec):
    """One named event of an EventSource: its fields and its behaviour."""

    # True if one replica at a time may run it. It then runs under the lease, and has a checkpoint.
    singly: ClassVar[bool] = True

    metadata: dict[str, str] = Field({}, description="Added to each event's data, as metadata.")

    @abstractmethod
    async def run(self, context: SourceContext) -> None:
        """Listen until cancelled. After an exception it is run again, with backoff, for ever; a return is final."""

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
