"""JSON values from a stream, one at a time: JSON Lines, values spread over lines, or the items of one array."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

import msgspec

from tocsin.core.errors import TocsinError
from tocsin.core.event import MAX_DEPTH, Json, too_deep
from tocsin.core.json_text import read_json
from tocsin.resources.models.sizes import MIB

# The most that a managed bus takes.
LARGEST_ROW = 8 * MIB
_CHUNK = 64 * 1024
_SPACE = re.compile(r"[\s\ufeff]*")
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"

Row = tuple[int, Json]


class BadRow(TocsinError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class JsonRows:
    def __init__(self, stream: TextIO, head: str = "") -> None:
        """`head` has already been read from the stream."""
        self._stream, self._text, self._at, self._line = stream, head, 0, 1
        self._scanner = json.JSONDecoder()

    def values(self) -> Iterator[Row]:
        while self._peek():
            yield self._value()

    def items(self) -> Iterator[Row]:
        """The items, if the stream is an array; otherwise its values."""
        if self._peek() != "[":
            yield from self.values()
            return
        self._at += 1
        while (mark := self._peek()) not in ("]", ""):
            yield self._value()
            if (mark := self._peek()) != ",":
                break
            self._at += 1
        if mark != "]":
            raise BadRow(
                self._line, "a comma is missing between items" if mark else "the array is cut off: ] is missing"
            )
        self._at += 1
        if self._peek():
            raise BadRow(self._line, "there is more after the array: if each line is an event, name the file .jsonl")

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space
            self._move(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _move(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _read_more(self) -> bool:
        """A line if nothing is left, so that a pipe is followed live; else as much again, so that work stays linear."""
        rest = self._text[self._at :]
        if len(rest) > LARGEST_ROW:
            raise BadRow(self._line, f"an event is larger than {LARGEST_ROW // MIB} MiB, or is not valid JSON")
        more = self._stream.read(len(rest)) if rest else ""
        more += self._stream.readline(_CHUNK)
        self._text, self._at = rest + more, 0
        return bool(more)

    def _value(self) -> Row:
        line, end = self._line, self._end_of_value()
        text = self._text[self._at : end]
        self._move(end)
        try:
            # Unlike the standard decoder, this refuses what a bus would: NaN and Infinity.
            value = read_json(text)
        except msgspec.DecodeError as error:
            raise BadRow(line, f"is not valid JSON: {str(error).removeprefix('JSON is malformed: ')}") from None
        if text.count("{") + text.count("[") > MAX_DEPTH and too_deep(value, MAX_DEPTH + 1):
            raise BadRow(line, _TOO_DEEP)
        return line, value

    def _end_of_value(self) -> int:
        while True:
            try:
                end = self._scanner.raw_decode(self._text, self._at)[1]
            except RecursionError:
                raise BadRow(self._line, _TOO_DEEP) from None
            except ValueError as error:
                # No token spans lines, so an error before a line's end is not for want of more text.
                final = self._text.find("\n", getattr(error, "pos", 0)) >= 0
                if final or not self._read_more():
                    raise BadRow(
                        self._line, f"is not valid JSON: {getattr(error, 'msg', 'a number is too long')}"
                    ) from None
                continue
            if not (self._text[end - 1].isdigit() and len(self._text) - end < 3):
                return end
            length = end - self._at  # a number that the next chunk may continue
            if self._text.endswith("\n") or not self._read_more():
                return self._at + length
