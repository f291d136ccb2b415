"""Rebuilding the state from a journal's records."""

import msgspec

from tocsin.bus.interface import Message
from tocsin.runtime.journal import record

_decode_entries = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Recovery:
    def __init__(self, last_read: int = 0) -> None:
        self.last_read = last_read
        self.entries: dict[str, bytes] = {}
        self.last_counted: record.Header | None = None
        self.last_counted_at = 0
        # Of the entries that are wanted.
        self.prefixes: tuple[str, ...] = ("",)
        self._first_read = 0
        # Where reading went on after sequences that it did not get.
        self._resumed_at = 0
        self._parts: list[bytes] = []

    def read(self, message: Message) -> bool:
        """Take the next message of the journal. True if it counted."""
        if not self._first_read or message.seq != self.last_read + 1:
            self._resumed_at = message.seq
            self._first_read = self._first_read or message.seq
        self.last_read = message.seq
        header, body = record.decode(message)
        if not header.counts_at(message.seq):
            return False
        if self._resumed_at and not 0 < header.follows == self.last_counted_at:
            # A trim overtook us. It cut behind a whole snapshot, so all that matters is still to come.
            self._first_read = self._resumed_at
            self.entries.clear()
            self._parts.clear()
        self._resumed_at, self.last_counted_at = 0, message.seq
        self.last_counted = header
        if header.part == 0:
            self._parts.clear()
        if header.part == len(self._parts):
            self._parts.append(body)
            if len(self._parts) == header.parts:
                self._apply(b"".join(self._parts), message.seq)
                self._parts.clear()
        return True

    def _apply(self, changes: bytes, seq: int) -> None:
        try:
            decoded = _decode_entries(changes)
        except ValueError:
            raise record.damaged(f"record {seq} holds no readable state") from None
        for name, raw in decoded.items():
            if (value := bytes(raw)) == b"null":
                self.entries.pop(name, None)
            elif name.startswith(self.prefixes):
                self.entries[name] = value

    @property
    def began_at(self) -> int:
        """It moves on if a trim overtakes the reader, and what was read before is then void."""
        return self._first_read

    @property
    def is_whole(self) -> bool:
        return not self.last_counted or self._first_read <= self.last_counted.base

    def check_whole(self) -> None:
        if self.last_counted and not self.is_whole:
            raise record.damaged(f"records from {self.last_counted.base} to {self._first_read - 1} are missing")
