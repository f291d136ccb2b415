"""Text from events, made safe for a terminal."""

import json
from collections.abc import Callable
from typing import Any

import msgspec

from tocsin.core.event import Json

_LONGEST_DATA = 100


def printable(text: str) -> str:
    """An event's text must not move the cursor or start a line of its own."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def brief(value: Json, limit: int = _LONGEST_DATA) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return printable(text if len(text) <= limit else f"{text[: limit - 3]}...")


def json_line(value: Json, enc_hook: Callable[[Any], Any] | None = None) -> str:
    """JSON that reads back the same, with every character that a terminal would act on, or hide, as an escape."""
    text = msgspec.json.encode(value, enc_hook=enc_hook).decode()
    return text if text.isprintable() else "".join(c if c.isprintable() else _json_escape(c) for c in text)


def _json_escape(character: str) -> str:
    units = character.encode("utf-16-be").hex()
    return "".join(f"\\u{units[start : start + 4]}" for start in range(0, len(units), 4))


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"
