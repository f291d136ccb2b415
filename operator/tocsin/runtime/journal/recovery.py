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
        self._first_read = 0
        self._parts: list[bytes] = []

    def read(self, message: Message) -> bool:
        """Take the next message of the journal. True if it counted."""
        if not self._first_read or message.seq != self.last_read + 1:
            # A trim overtook us. It cut behind a whole snapshot, so all that matters is still to come.
            self._first_read = message.seq
            self.entries.clear()
            self._parts.clear()
        self.last_read = message.seq
        header, body = record.decode(message)
        if not header.counts_at(message.seq):
            return False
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
            else:
                self.entries[name] = value

    def check_whole(self) -> None:
        if self.last_counted and self._first_read > self.last_counted.base:
            raise record.damaged(f"records from {self.last_counted.base} to {self._first_read - 1} are missing")
