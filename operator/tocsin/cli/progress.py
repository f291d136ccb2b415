"""Saying how far a long command has got: in place on a terminal, and otherwise in a line now and then."""

import sys
import time
from typing import Self

_ON_A_TERMINAL_SECONDS = 0.2
_IN_A_LOG_SECONDS = 5


class Progress:
    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._said_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def say(self, text: str) -> None:
        now = time.monotonic()
        if now > self._said_at + (_ON_A_TERMINAL_SECONDS if self._is_terminal else _IN_A_LOG_SECONDS):
            self._said_at = now
            print(f"\r\x1b[K{text}" if self._is_terminal else f"{text}\n", end="", file=sys.stderr, flush=True)
