"""Which member was at work when a pool's process died, from a file that outlives the process."""

import mmap
from pathlib import Path

from tocsin.core.identity import Identity

# So many crashes in a row, each during one member's work, are that member's doing.
CRASHES_TO_BLAME = 3

_MARK_BYTES = 128
_NOBODY = bytes(_MARK_BYTES)


class CrashWitness:
    """The file holds the member at work, the one at work at the last crash, and how many crashes in a row it had."""

    def __init__(self, file: Path) -> None:
        size = 2 * _MARK_BYTES + 1
        with file.open("a+b") as opened:
            opened.truncate(size)
            # A write to mapped memory costs no system call, and survives even SIGKILL.
            self._memory = mmap.mmap(opened.fileno(), size)
        self._suspect, earlier = self._memory[:_MARK_BYTES], self._memory[_MARK_BYTES:-1]
        self._crashes = min(self._memory[-1], CRASHES_TO_BLAME) + 1 if self._suspect == earlier else 1
        self._memory[:] = _NOBODY + self._suspect + bytes([self._crashes])

    def note(self, at_work: Identity | None) -> None:
        self._memory[:_MARK_BYTES] = _mark_of(at_work) if at_work else _NOBODY

    def blames(self, identity: Identity) -> bool:
        """An edit gives it another chance."""
        return self._crashes >= CRASHES_TO_BLAME and self._suspect == _mark_of(identity)


def _mark_of(identity: Identity) -> bytes:
    return f"{identity.generation}/{identity.uid}".encode()[:_MARK_BYTES].ljust(_MARK_BYTES)
