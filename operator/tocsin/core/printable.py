"""Text from events, made safe for a terminal."""

import json

from tocsin.core.event import Json

_LONGEST_DATA = 100


def printable(text: str) -> str:
    """An event's text must not move the cursor or start a line of its own."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def brief(value: Json, limit: int = _LONGEST_DATA) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return printable(text if len(text) <= limit else f"{text[: limit - 3]}...")
