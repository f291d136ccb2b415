"""From Avro's binary encoding to its JSON encoding, as the Avro specification defines the two.

fastavro is no use here. Its JSON writer fails on nested unions and recursive types, its reader turns logical types into
Python objects that cannot hold every value, and a value that is nested deeply enough crashes the process.
"""

import json
import math
import struct
from collections.abc import Callable, Iterator

from tocsin.core.event import Json

_FLOAT, _DOUBLE = struct.Struct("<f"), struct.Struct("<d")
# Items such as null take no bytes, so a message's length does not bound their number.
_MOST_ITEMS = 1_000_000


class _Input:
    def __init__(self, raw: bytes) -> None:
        self._raw, self._at, self._items = raw, 0, 0

    def take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if size < 0 or self._at > len(self._raw):
            raise ValueError("the value is cut short")
        return self._raw[start : self._at]

    def long(self) -> int:
        zigzag = 0
        for shift in range(0, 70, 7):
            byte = self._raw[self._at]
            self._at += 1
            zigzag |= (byte & 0x7F) << shift
            if byte < 0x80:
                return (zigzag >> 1) ^ -(zigzag & 1)
        raise ValueError("a number is too long")

    def index(self) -> int:
        if (index := self.long()) < 0:
            raise ValueError("an index is negative")
        return index

    def text(self) -> str:
        return self.take(self.long()).decode(errors="replace")

    def real(self, form: struct.Struct) -> float | str:
        (number,) = form.unpack(self.take(form.size))
        # JSON has no number for these, so they are the texts NaN, Infinity and -Infinity.
        return number if math.isfinite(number) else json.dumps(number)

    def items(self) -> Iterator[int]:
        """Steps once for each item of an array or a map, which come in blocks."""
        while count := self.long():
            if count < 0:
                self.long()  # The block's size in bytes.
            self._items += abs(count)
            if self._items > _MOST_ITEMS:
                raise ValueError("there are too many items")
            yield from range(abs(count))


_Read = Callable[[_Input], Json]

_PRIMITIVES: dict[str, _Read] = {
    "null": lambda _: None,
    "boolean": lambda source: source.take(1) != b"\0",
    "int": _Input.long,
    "long": _Input.long,
    "float": lambda source: source.real(_FLOAT),
    "double": lambda source: source.real(_DOUBLE),
    "bytes": lambda source: source.take(source.long()).decode("latin-1"),
    "string": _Input.text,
}


def compile_reader(schemas: list[Json]) -> Callable[[bytes], Json]:
    """Reads values of the last schema, which may use the names that those before it define.

    A logical type is read as the type beneath it. Bytes that are no such value raise ValueError, IndexError or
    RecursionError.
    """
    named: dict[str, _Read] = {}
    *_, (_, read) = [_compile(schema, "", named) for schema in schemas]
    return lambda raw: read(_Input(raw))


def _compile(schema: Json, namespace: str, named: dict[str, _Read]) -> tuple[str, _Read]:
    """The name that a value of this type stands under in a union, and its reader."""
    match schema:
        case str() if schema in _PRIMITIVES:
            return schema, _PRIMITIVES[schema]
        case str():
            name = full if (full := _full_name(schema, namespace)) in named else schema
            if name not in named:
                raise ValueError(f"the type {schema} is not defined")
            return name, named[name]
        case list():
            branches = [_compile(branch, namespace, named) for branch in schema]
            return "union", lambda source: _read_branch(source, *branches[source.index()])
        case {"type": "array", "items": items}:
            _, item = _compile(items, namespace, named)
            return "array", lambda source: [item(source) for _ in source.items()]
        case {"type": "map", "values": values}:
            _, value = _compile(values, namespace, named)
            return "map", lambda source: {source.text(): value(source) for _ in source.items()}
        case {"type": "record" | "error" | "enum" | "fixed", "name": name}:
            name = _full_name(name, schema.get("namespace", namespace))
            _define(name, schema, named)
            return name, named[name]
    return _compile(schema["type"], namespace, named)


def _define(name: str, schema: Json, named: dict[str, _Read]) -> None:
    if schema["type"] == "enum":
        symbols = schema["symbols"]
        named[name] = lambda source: symbols[source.index()]
    elif schema["type"] == "fixed":
        size = int(schema["size"])
        named[name] = lambda source: source.take(size).decode("latin-1")
    else:
        # Named before its fields are compiled, since they may refer to it.
        fields: dict[str, _Read] = {}
        named[name] = lambda source: {field: read(source) for field, read in fields.items()}
        for field in schema["fields"]:
            _, fields[field["name"]] = _compile(field["type"], name.rpartition(".")[0], named)


def _read_branch(source: _Input, name: str, read: _Read) -> Json:
    return None if name == "null" else {name: read(source)}


def _full_name(name: str, namespace: str | None) -> str:
    return name if "." in name or not namespace else f"{namespace}.{name}"
