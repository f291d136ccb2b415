"""Which resource a process runs, and whose state it has."""

from dataclasses import dataclass, field

from tocsin.core.times import Micros

LOCAL_UID = "local"


@dataclass(frozen=True, slots=True)
class Home:
    """Where a state is stored. It is named after the resource that began it, and stays so when another takes over."""

    name: str
    uid: str
    # What its firings' IDs are made from: NAMESPACE/NAME/UID, as they were at first.
    origin: str

    @property
    def path(self) -> str:
        """NAMESPACE/NAME, as they were at first. A source's default name at its broker comes from this."""
        return self.origin.rpartition("/")[0]


@dataclass(frozen=True, slots=True)
class Identity:
    """Outside a cluster the UID and generation are constants, and `created` is unknown."""

    kind: str
    name: str
    namespace: str = "default"
    uid: str = LOCAL_UID
    generation: int = 1
    created: Micros | None = None
    partition: int = 0
    # Set once the bus has been asked: see runtime/lasting/claiming.py.
    found_home: Home | None = field(default=None, compare=False)

    @property
    def own_home(self) -> Home:
        return Home(self.name, self.uid, f"{self.namespace}/{self.name}/{self.uid}")

    @property
    def home(self) -> Home:
        return self.found_home or self.own_home

    @property
    def is_local(self) -> bool:
        return self.uid == LOCAL_UID

    @property
    def heir(self) -> str:
        """What tells it from the others that have had its state. Empty for the one that began it."""
        return "" if self.home == self.own_home else f"{self.name}/{self.uid}"
