"""Which resource a process runs."""

from dataclasses import dataclass

from tocsin.core.times import Micros

LOCAL_UID = "local"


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
