"""Reading the JSON that other programs send. Its grammar allows two things that no event can hold, so they are mended.

Half a surrogate pair, as left by cutting a text in an emoji, becomes U+FFFD. A number beyond a double's range becomes
the largest double of its sign, which still compares as the sender meant.
"""

import json
import re
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar

import msgspec

from tocsin.core.columns import leading
from tocsin.core.event import Json

T = TypeVar("T")

_HALF_PAIR = re.compile("[\ud800-\udfff]")
# Counting twice through a shorter text is quicker than translating it once.
_SHORT = 1000
_ALL_SQUARE = bytes.maketrans(b"{}", b"[]")
_NO_STRUCTURE = bytes(byte for byte in range(256) if byte not in b'[]{}"')
_NO_OPENING = bytes(byte for byte in range(256) if byte not in b"[{\0")


def json_reader(shape: type[T]) -> Callable[[bytes | str], T]:
    """The reader raises ValueError for what is not JSON of that shape, and RecursionError for what is far too deep."""
    decode = msgspec.json.Decoder(shape).decode

    def read(text: bytes | str) -> T:
        try:
            return decode(text)
        except msgspec.DecodeError as fault:
            try:
                mended = _mended(text)
            except ValueError:
                raise fault from None
        return decode(mended)

    return read


read_json: Callable[[bytes | str], Json] = json_reader(object)


def nests_deeper(text: bytes, limit: int) -> bool:
    """Of valid JSON, at a fraction of the cost of decoding it, or of walking what was decoded."""
    if len(text) <= 2 * limit or (len(text) < _SHORT and text.count(b"{") + text.count(b"[") <= limit):
        return False
    if (structure := text.translate(_ALL_SQUARE, _NO_STRUCTURE)).count(b"[") <= limit:
        return False
    if b"\\" in text:
        structure = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_ALL_SQUARE, _NO_STRUCTURE)
    # Most strings hold no bracket, and so are empty by now. The others lie between every second pair of quotes.
    brackets = structure.translate(None, b'"')
    if 2 * structure.count(b'""') < len(structure) - len(brackets):
        brackets = b"".join(structure.replace(b'""', b"").split(b'"')[::2])
    for levels_left in range(limit, -1, -1):
        if len(brackets) <= 2 * levels_left:
            return False
        # This takes off the innermost level.
        brackets = brackets.replace(b"[]", b"")
    return True


def plainly_sound(texts: Sequence[bytes], limit: int) -> int:
    """Of texts that are JSON in form: how many at the start are UTF-8 and nest no deeper than the limit."""
    joined = b"\0".join(texts)
    try:
        joined.isascii() or joined.decode()
    except UnicodeDecodeError as fault:
        texts = texts[: joined.count(0, 0, fault.start)]
    if max(map(len, texts), default=0) <= 2 * limit or b"[" * limit not in joined.translate(_ALL_SQUARE, _NO_OPENING):
        return len(texts)
    return leading([not nests_deeper(text, limit) for text in texts])


def _mended(text: bytes | str) -> str:
    text = text if isinstance(text, str) else text.decode()
    value = json.loads(text, parse_float=_nearest_double, parse_int=_integer, parse_constant=_refuse)
    return _HALF_PAIR.sub("\ufffd", json.dumps(value, ensure_ascii=False))


def _nearest_double(number: str) -> float:
    return max(-sys.float_info.max, min(float(number), sys.float_info.max))


def _integer(number: str) -> int | float:
    try:
        return int(number)
    except ValueError:  # Python converts 4,300 digits at most.
        return _nearest_double(number)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
