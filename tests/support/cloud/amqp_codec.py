"""AMQP 1.0's types, from part 1 of the OASIS standard. It shares no code with Microsoft's SDKs."""

import struct
import uuid
from typing import NamedTuple

_FIXED = {0x50: "B", 0x51: "b", 0x52: "B", 0x53: "B", 0x54: "b", 0x55: "b", 0x56: "?", 0x60: "H", 0x61: "h"}
_FIXED |= {0x70: "I", 0x71: "i", 0x72: "f", 0x80: "Q", 0x81: "q", 0x82: "d", 0x83: "q"}
_CONSTANTS = {0x40: None, 0x41: True, 0x42: False, 0x43: 0, 0x44: 0}


class Described(NamedTuple):
    code: object
    value: object


class Encoded(bytes):
    """A value whose type Python cannot tell."""


def _fixed(code):
    return lambda number: Encoded(struct.pack(">B" + _FIXED[code], code, number))


ubyte, ushort, uint, int32, ulong, timestamp = map(_fixed, (0x50, 0x60, 0x70, 0x71, 0x80, 0x83))


def _sized(code, content):
    return bytes([code]) + len(content).to_bytes(4) + content


def symbol(text):
    return Encoded(_sized(0xB3, text.encode()))


def array(items):
    parts = [encode(item) for item in items]
    return Encoded(_sized(0xF0, len(parts).to_bytes(4) + parts[0][:1] + b"".join(part[1:] for part in parts)))


def encode(value):
    match value:
        case Encoded():
            return bytes(value)
        case Described(code, inner):
            return bytes([0, 0x53, code]) + encode(inner)
        case None | True | False:
            return {None: b"\x40", True: b"\x41", False: b"\x42"}[value]
        case int():
            return struct.pack(">Bq", 0x81, value)
        case str():
            return _sized(0xB1, value.encode())
        case bytes():
            return _sized(0xB0, value)
        case uuid.UUID():
            return b"\x98" + value.bytes
    items = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
    return _sized(0xD1 if isinstance(value, dict) else 0xD0, len(items).to_bytes(4) + b"".join(map(encode, items)))


def decode(stream, code=None):
    code = code or stream.read(1)[0]
    if code == 0:
        return Described(decode(stream), decode(stream))
    if code in _CONSTANTS:
        return _CONSTANTS[code]
    if code in _FIXED:
        form = struct.Struct(">" + _FIXED[code])
        return form.unpack(stream.read(form.size))[0]
    if code in (0x45, 0x98):
        return [] if code == 0x45 else uuid.UUID(bytes=stream.read(16))
    width = 4 if code & 0x10 else 1
    size = int.from_bytes(stream.read(width))
    if code < 0xC0:
        return stream.read(size) if code & 0x0F == 0 else stream.read(size).decode()
    count = int.from_bytes(stream.read(width))
    element = stream.read(1)[0] if code >= 0xE0 else None
    items = [decode(stream, element) for _ in range(count)]
    return dict(zip(items[::2], items[1::2], strict=True)) if code & 1 else items
