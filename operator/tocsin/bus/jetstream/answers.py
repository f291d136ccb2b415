"""The answers to messages that were sent together. They share one future, and are read off the wire in runs."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct

# A message's reply subject is its batch's, then this, and then its place in the batch.
PLACE = ":"

# MSG subject id size, and a body of one line. Some servers leave two spaces where a reply subject would be.
_ANSWER = re.compile(rb"MSG ([^ :]++):([0-9]++) [0-9]++ ++([0-9]++)\r\n([^\r]*+)\r\n")


class _Batch(Struct, gc=False):
    answers: list[bytes | None]
    missing: int


class Answers:
    def __init__(self, completed: Callable[[str], None]) -> None:
        """`completed` is told a batch's reply subject once each of its messages has an answer."""
        self._completed = completed
        self._batches: dict[bytes, _Batch] = {}

    @contextmanager
    def awaited(self, reply_to: str, count: int) -> Iterator[list[bytes | None]]:
        """The list is filled in as the answers come."""
        batch = self._batches[reply_to.encode()] = _Batch([None] * count, count)
        try:
            yield batch.answers
        finally:
            del self._batches[reply_to.encode()]

    def take(self, reply_to: bytes, place: bytes, answer: bytes) -> None:
        if (batch := self._batches.get(reply_to)) and place.isdigit():
            answers, index = batch.answers, int(place)
            if index < len(answers) and answers[index] is None:
                answers[index] = answer
                batch.missing -= 1
                if not batch.missing:
                    self._completed(reply_to.decode())

    def read_run(self, wire: bytes, start: int) -> int:
        while found := _ANSWER.match(wire, start):
            reply_to, place, size, answer = found.groups()
            if int(size) != len(answer):
                break
            self.take(reply_to, place, answer)
            start = found.end()
        return start
