"""A consumer's deliveries, from the bytes on the wire to messages.

Each begins with the line `[H]MSG subject id reply [header_size] size`, where the reply is
`$JS.ACK[.domain.account].stream.consumer.deliveries.sequence.consumer_sequence.time.pending[.token]`.
"""

import io
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec

from tocsin.bus.interface import Message
from tocsin.bus.subjects import filter_matches

# In a reply: deliveries, sequence, consumer_sequence, time and pending.
_NUMBERS = 5
_DOTS_TO_COMMAS = bytes.maketrans(b".", b",")
_MOST_REMEMBERED = 8192

T = TypeVar("T")

_decode_numbers = msgspec.json.Decoder(list[int]).decode


class DeliveryMissing(Exception):
    """The consumer's own sequence has a gap."""


class Run(NamedTuple):
    """Deliveries that followed one another on the wire."""

    end: int
    size: int
    any_wanted: bool
    other_subjects: set[bytes]
    # Whether the server had more to send after them.
    more_follow: bool


class _Memo(dict[bytes, T]):
    """Each delivery looks two things up, and `lru_cache` would take twice as long."""

    def __init__(self, work_out: Callable[[bytes], T]) -> None:
        self._work_out = work_out

    def __missing__(self, words: bytes) -> T:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        return self.setdefault(words, self._work_out(words))


def _read_sizes(words: bytes) -> tuple[int, int]:
    header_size, _, size = words.rpartition(b" ")
    return int(header_size or 0), int(size)


_sizes = _Memo(_read_sizes)


def _name_if_wanted(subjects: Collection[str], filters: list[str], subject: bytes) -> str:
    name = subject.decode("utf-8", "replace")
    return name if not subjects or name in subjects or any(filter_matches(each, name) for each in filters) else ""


class Deliveries:
    """Those that have yet to be taken. It passes over the subjects that are not wanted, where the server could not."""

    def __init__(self, consumer: str, subjects: Collection[str]) -> None:
        """With no `subjects`, all are wanted."""
        # All that have come, whether or not they were kept, and how many of those were up to the last one taken.
        self.count = self.taken = 0
        self._first_line = re.compile(rb"[^\r]* (\$JS\.ACK\.[^ ]*\.%b\.)" % consumer.encode())
        # What every reply has before its numbers.
        self._reply_start = b""
        self._has_token = False
        self._names = _Memo(partial(_name_if_wanted, subjects, [each for each in subjects if "*" in each]))
        self._subjects: list[str] = []
        self._numerals: list[bytes] = []
        self._bodies: list[bytes] = []

    def __len__(self) -> int:
        return len(self._bodies)

    def read_run(self, wire: bytes, start: int) -> Run | None:
        """The last of a run is kept even if it is not wanted, since it shows how far the stream has been read."""
        if not self._reply_start:
            if not (found := self._first_line.match(wire, start)):
                return None
            self._reply_start = found[1]
        subjects, numerals, bodies, others = [], [], [], set[bytes]()
        reply_start, skipped, names = self._reply_start, len(self._reply_start), self._names
        lines, limit, count = io.BytesIO(wire), len(wire) - 2, 0
        end = lines.seek(start)
        # A line of another kind, or a part of one, ends the run.
        with suppress(ValueError):
            for line in lines:
                _, subject, _, reply, sizes = line.split(b" ", 4)
                header_size, size = _sizes[sizes]
                if (head_end := end + len(line)) + size > limit or reply[:skipped] != reply_start:
                    break
                last_subject, last_reply, data_start = subject, reply, head_end + header_size
                count, end = count + 1, lines.seek(head_end + size + 2)
                if name := names[subject]:
                    subjects.append(name)
                    numerals.append(reply[skipped:])
                    bodies.append(wire[data_start : end - 2])
                else:
                    others.add(subject)
        if not count:
            return None
        _, _, consumer_sequence, _, pending, *token = last_reply[skipped:].split(b".")
        if int(consumer_sequence) != self.count + count:
            raise DeliveryMissing
        run = Run(end, count, bool(bodies), others, pending != b"0")
        if not name:
            subjects.append(last_subject.decode("utf-8", "replace"))
            numerals.append(last_reply[skipped:])
            bodies.append(wire[data_start : end - 2])
        self._subjects += subjects
        self._numerals += numerals
        self._bodies += bodies
        self.count, self._has_token = self.count + count, bool(token)
        return run

    def take(self, most: int) -> list[Message]:
        """Their numbers are converted all at once."""
        subjects, numerals, bodies = self._subjects[:most], self._numerals[:most], self._bodies[:most]
        if not bodies:
            return []
        del self._subjects[:most], self._numerals[:most], self._bodies[:most]
        if self._has_token:
            numerals = [each.rpartition(b".")[0] for each in numerals]
        numbers = _decode_numbers(b"[%b]" % b".".join(numerals).translate(_DOTS_TO_COMMAS))
        arrivals = [time // 1000 for time in numbers[3::_NUMBERS]]
        messages = list(map(Message, numbers[1::_NUMBERS], arrivals, subjects, bodies))
        before, self.taken = self.taken, numbers[2::_NUMBERS][-1]
        messages[-1].passed_over = self.taken - before - len(messages)
        return messages
