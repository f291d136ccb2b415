"""What the watches have told of the users' resources: which exist, and which read which."""

from tocsin.controller.names import Key

# In place of a name: every resource of that kind in the namespace.
EVERY_NAME = "*"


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

    def add_reads(self, reader: Key, others: set[Key]) -> None:
        self._reads.setdefault(reader, set()).update(others)

    def readers_of(self, key: Key) -> list[Key]:
        every = key._replace(name=EVERY_NAME)
        return [reader for reader, others in self._reads.items() if key in others or every in others]
