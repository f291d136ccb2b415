"""What the watches have told of the users' resources: which exist, and which read which."""

from tocsin.controller.names import Key


class Directory:
    def __init__(self) -> None:
        self._uids: dict[Key, str] = {}
        self._reads: dict[Key, set[Key]] = {}

    def note(self, key: Key, uid: str) -> None:
        self._uids[key] = uid

    def forget(self, key: Key) -> None:
        self._uids.pop(key, None)
        self._reads.pop(key, None)

    def uids(self) -> set[str]:
        return set(self._uids.values())

    def set_reads(self, reader: Key, others: set[Key]) -> None:
        """Call it before reading them, so that no change falls between the two."""
        self._reads[reader] = others

    def readers_of(self, key: Key) -> list[Key]:
        return [reader for reader, others in self._reads.items() if key in others]
