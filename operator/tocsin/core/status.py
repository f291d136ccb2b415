"""The body of /status: counts and causes, never event data. The operator turns it into conditions."""

from msgspec import Struct


class Problem(Struct, rename="camel", frozen=True):
    # Stable and CamelCase, such as BusUnreachable; it becomes the reason of a condition or a Kubernetes Event.
    reason: str
    message: str


class EntryStatus(Struct, rename="camel"):
    """One named event of an EventSource."""

    name: str
    type: str
    # starting, listening, standby, failing or finished.
    state: str
    sent: int = 0
    dropped: dict[str, int] = {}
    error: str = ""


class TriggerStatus(Struct, rename="camel"):
    name: str
    pending: int = 0
    failed: int = 0
    # The kind of error, in words of our own, since the error itself can quote an event.
    last_error: str = ""
    # In Unix microseconds.
    last_error_time: int = 0


class ResourceStatus(Struct, rename="camel"):
    kind: str
    namespace: str
    name: str
    generation: int
    partition: int = 0
    ready: bool = False
    connected: bool = False
    leader: bool = False
    # When its journal began, in Unix microseconds, if it leads. A later time than before means that one was lost.
    journal_since: int | None = None
    # Why it is not ready.
    problem: Problem | None = None
    # What a person should know although it works, such as a gap in the stream.
    warnings: list[Problem] = []
    entries: list[EntryStatus] = []
    # The rest is a Sensor's, and only its leader knows it.
    # How many partitions its state is stored in and, while that is not the spec's number, how far the change has got.
    partitions: int = 0
    resizing: Problem | None = None
    lag: int = 0
    received: int = 0
    fired: int = 0
    pending: int = 0
    failed: int = 0
    triggers: list[TriggerStatus] = []
    keys: int = 0
    timers: int = 0
    # The time that its filters and rules have taken in this process, and about what its state takes in the journal.
    busy_seconds: float = 0
    state_bytes: int = 0
    dropped: dict[str, int] = {}
    # Only in a pool's pod, which can outlive one Sensor of a name and run the next.
    uid: str = ""


class ProcessStatus(Struct, rename="camel"):
    version: str
    ready: bool
    resources: list[ResourceStatus]
