"""The generator source: made-up events at a steady rate, for trying rules with no real device."""

import ast
import asyncio
import math
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count, islice
from random import Random
from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue, PlainSerializer, WithJsonSchema

from tocsin.core.errors import TocsinError
from tocsin.core.event import Json, too_deep
from tocsin.core.spec import Fault, FieldPath, Spec
from tocsin.core.times import MILLISECOND, SECOND, format_duration, parse_duration
from tocsin.sources.base import FilteredSource, SourceContext
from tocsin.sources.patience import publish_all, save

_BATCH = 500
_SAVE_SECONDS = 0.1
# After a stall, only this much is made up for, so that an outage does not end in a flood.
_CATCH_UP_SECONDS = 1.0
# The draws are seeded anew for each block of events, so that a restart need not repeat all the earlier ones.
_BLOCK = 1024
_LARGEST = 1e300
_FUNCTION = re.compile(r"\s*(?:(?P<name>[NU])\s*(?P<arguments>\(.*)|(?P<choices>\[\s*['\"\]].*))", re.DOTALL)

_Draw = Callable[[Random], Json]


def _function(text: str) -> _Draw | None:
    """None for plain text. Raises ValueError for what only starts like a function."""
    match = _FUNCTION.fullmatch(text)
    if not match:
        return None
    try:
        parsed = ast.literal_eval((match["arguments"] or match["choices"]).strip())
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        parsed = None
    match match["name"], parsed:
        case "N", (mean, deviation) if _is_number(mean) and _is_number(deviation) and deviation >= 0:
            return lambda random: random.gauss(mean, deviation)
        case "U", limit if _is_number(limit) and limit > 0:
            return lambda random: random.random() * limit
        case None, list([_, *_] as choices) if all(isinstance(choice, str) for choice in choices):
            return lambda random: random.choice(choices)
        case "N", _:
            raise ValueError(f"{text!r} does not parse: write N(mean, deviation), with a deviation of 0 or more")
        case "U", _:
            raise ValueError(f"{text!r} does not parse: write U(max), with a max above 0")
    raise ValueError(f"{text!r} does not parse: write a choice of one or more texts, as ['a', 'b']")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _LARGEST


def _compile(template: Json) -> _Draw:
    if isinstance(template, dict):
        # Sorted, since a cluster reorders keys, and a seed must give the same draws there as from a file.
        members = [(key, _compile(template[key])) for key in sorted(template)]
        return lambda random: {key: draw(random) for key, draw in members}
    if isinstance(template, list):
        items = [_compile(item) for item in template]
        return lambda random: [draw(random) for draw in items]
    return (_function(template) if isinstance(template, str) else None) or (lambda _: template)


def _format_faults(template: Json, path: FieldPath) -> Iterator[Fault]:
    if isinstance(template, dict | list):
        for key, item in template.items() if isinstance(template, dict) else enumerate(template):
            yield from _format_faults(item, (*path, key))
    elif isinstance(template, float) and not math.isfinite(template):
        yield Fault(path, f"{template} is not a number that JSON can hold")
    elif isinstance(template, str):
        try:
            _function(template)
        except ValueError as error:
            yield Fault(path, str(error))


def _delay(value: object) -> int:
    text = str(value)
    return parse_duration(f"{text}ms" if re.fullmatch(r"\d+(\.\d+)?", text) else text)


_Delay = Annotated[
    int, BeforeValidator(_delay), PlainSerializer(format_duration), WithJsonSchema({"x-kubernetes-int-or-string": True})
]
_Format = Annotated[
    dict[str, JsonValue], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]


class Timer(Spec):
    """When events are emitted."""

    rate: float = Field(gt=0, allow_inf_nan=False, description="Events a second. It may be a fraction.")
    times: int | None = Field(None, ge=0, description="How many events in all. Without it they never end.")
    delay: _Delay = Field(0, description="The wait before the first event: milliseconds, or a duration such as 2s.")


class GeneratorSource(FilteredSource):
    """Emits made-up events at a steady rate."""

    format: _Format = Field(
        description="The event's data. Each text N(mean, deviation), U(max) or ['a', 'b'] becomes a random draw."
    )
    timer: Timer = Field(description="When events are emitted.")
    seed: int | None = Field(None, description="Makes the draws the same on every run.")

    def faults(self) -> Iterator[Fault]:
        if too_deep(self.format):
            yield Fault(("format",), "is nested deeper than an event may be")
        else:
            yield from _format_faults(self.format, ("format",))

    def inspect(self, saved: Json) -> Json:
        return {
            "rate": self.timer.rate,
            "times": self.timer.times,
            "delay": self.timer.delay // MILLISECOND,
            "format": self.format,
            "count": saved.get("count", 0) if isinstance(saved, dict) else 0,
        }

    async def run(self, context: SourceContext) -> None:
        saved = context.checkpoint.load()
        if not (isinstance(saved, dict) and "series" in saved):
            # The series sets these IDs apart from those of an earlier generator of the same name.
            saved = {"series": secrets.token_hex(4), "count": 0}
            await save(context, saved)
        context.ready()
        series = _Series(self, context, saved["series"], saved["count"])
        if not series.count:
            await asyncio.sleep(self.timer.delay / SECOND)
        try:
            await series.emit()
        except asyncio.CancelledError:
            # What is not saved is sent again at the next start, where only the bus's duplicate window stops it.
            with suppress(TimeoutError, TocsinError):
                await asyncio.wait_for(series.settle(), 1)
            raise


class _Series:
    def __init__(self, source: GeneratorSource, context: SourceContext, name: str, sent: int) -> None:
        self._source, self._context, self._name = source, context, name
        self.count = self._saved_count = sent
        self._events = islice(self._events_from(sent // _BLOCK), sent % _BLOCK, None)
        self._batch: list[tuple[str, Json]] = []

    def _events_from(self, first_block: int) -> Iterator[tuple[str, Json]]:
        draw, seed = _compile(self._source.format), self._name if self._source.seed is None else self._source.seed
        for block in count(first_block):
            random = Random(f"{seed}/{block}")
            for number in range(block * _BLOCK + 1, (block + 1) * _BLOCK + 1):
                yield f"{self._name}-{number}", self._source.with_metadata(draw(random))

    async def emit(self) -> None:
        timer = self._source.timer
        total = math.inf if timer.times is None else timer.times
        next_due = next_save = time.monotonic()
        while self.count < total:
            await asyncio.sleep(next_due - time.monotonic())
            now = time.monotonic()
            next_due = max(next_due, now - _CATCH_UP_SECONDS)
            size = int(min(1 + max(now - next_due, 0) * timer.rate, _BATCH, total - self.count))
            self._batch = list(islice(self._events, size))
            await self._send()
            next_due += size / timer.rate
            if now >= next_save:
                await self._save()
                next_save = now + _SAVE_SECONDS
        await self._save()

    async def settle(self) -> None:
        """Finish the batch that was under way, and save the count."""
        await self._send()
        await self._save()

    async def _send(self) -> None:
        await publish_all(self._context, self._batch)
        self.count += len(self._batch)
        self._batch = []

    async def _save(self) -> None:
        if self.count != self._saved_count:
            await save(self._context, {"series": self._name, "count": self.count})
            self._saved_count = self.count
