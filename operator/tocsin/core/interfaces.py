"""What the runtime lends to connectors."""

from collections.abc import Sequence
from typing import Protocol

from tocsin.core.event import Json
from tocsin.core.spec import KeyRef


class Secrets(Protocol):
    def read(self, ref: KeyRef) -> str:
        """The present value of a Secret's or ConfigMap's key, less one trailing newline. Raises MissingReference.

        Cheap enough to call at each use, which is how a rotation takes effect.
        """
        ...


class Publisher(Protocol):
    async def publish(self, data: Json, *, event_id: str | None = None, traceparent: str = "", sender: str = "") -> str:
        """Store one event and return its ID. Once this returns, the sender may be told "done".

        It also returns for a duplicate (the same `event_id` and `sender`), and for an event that the entry's filter
        drops. Raises BusUnavailable (try again later) or EventRejected (never try again; already counted).
        """
        ...

    async def publish_together(self, events: Sequence[tuple[str, Json]]) -> Sequence[BaseException | None]:
        """For each (ID, data), what `publish` would raise, if anything. It costs less than a task for each."""
        ...


class Checkpoint(Protocol):
    """One small durable value of a source entry that runs singly."""

    def load(self) -> Json:
        """The last value saved, or None."""
        ...

    async def save(self, value: Json) -> None:
        """Returns once the value is stored."""
        ...
