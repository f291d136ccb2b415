"""Secrets that have been replaced, and that a listener still accepts for the time that its `rotation` gives."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from tocsin.core.clock import wall_clock
from tocsin.core.errors import MissingReference
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import KeyRef, SecretRef
from tocsin.core.times import SECOND, parse_time
from tocsin.sources.http.listener import Rotation
from tocsin.sources.http.request import Refusal

_LOOK_SECONDS = 1
_MOST_REMEMBERED = 3


class _Earlier:
    """The Secrets, with one of them as it was."""

    def __init__(self, secrets: Secrets, ref: KeyRef, value: str) -> None:
        self._secrets, self._ref, self._value = secrets, ref, value

    def read(self, ref: KeyRef) -> str:
        return self._value if ref == self._ref else self._secrets.read(ref)


class Rotating:
    def __init__(
        self, rotation: Rotation, secrets: Secrets, token: SecretRef | None, signing: Sequence[SecretRef | None]
    ) -> None:
        self._secrets, self._overlap = secrets, rotation.overlap / SECOND
        self._until = parse_time(rotation.until) if rotation.until else 0
        self.token, self.signing = token, next(filter(None, signing), None)
        self._named = {self.token: rotation.previous_token, self.signing: rotation.previous_signing_secret}
        self._present: dict[SecretRef, str] = {}
        # Each earlier value, and when it ends.
        self._replaced: dict[SecretRef, deque[tuple[str, float]]] = {
            ref: deque(maxlen=_MOST_REMEMBERED) for ref in (self.token, self.signing) if ref and self._overlap
        }
        self._look()

    async def watch(self) -> None:
        """So that an overlap begins with the change, and not with the first request after it."""
        while self._replaced:
            await asyncio.sleep(_LOOK_SECONDS)
            self._look()

    def check(self, ref: SecretRef | None, verify: Callable[[Secrets], None]) -> None:
        """Raises what `verify` does with the present value of `ref`, unless it passes with an earlier one."""
        self._look()
        try:
            verify(self._secrets)
        except Refusal:
            for earlier in self._earlier(ref) if ref else ():
                with suppress(Refusal):
                    verify(earlier)
                    return
            raise

    def _look(self) -> None:
        for ref, replaced in self._replaced.items():
            with suppress(MissingReference):
                value = self._secrets.read(ref)
                if (before := self._present.get(ref)) and before != value:
                    replaced.append((before, time.monotonic() + self._overlap))
                self._present[ref] = value

    def _earlier(self, ref: SecretRef) -> Iterator[Secrets]:
        values = [value for value, end in self._replaced.get(ref, ()) if time.monotonic() < end]
        if (named := self._named[ref]) and wall_clock() < self._until:
            with suppress(MissingReference):
                values.append(self._secrets.read(named))
        return (_Earlier(self._secrets, ref, value) for value in values if value)
