"""Saying so when this machine's clock is stepped. core/clock.py keeps time steady meanwhile."""

import asyncio

import structlog

from tocsin.core.clock import BELIEVED_AFTER, machine_clock, wall_clock
from tocsin.core.status import Problem
from tocsin.core.times import HOUR, SECOND, Micros, format_duration, format_time
from tocsin.runtime.telemetry.problems import Reason

log = structlog.get_logger()

_SHOWN_FOR = HOUR


def describe_step(step: Micros) -> str:
    return f"{format_duration(round(abs(step) / SECOND) * SECOND)} {'ahead of' if step > 0 else 'behind'}"


class ClockSteps:
    def __init__(self) -> None:
        self._seen_at = 0
        self._message = ""

    async def watch(self) -> None:
        was_stepped = False
        while True:
            now, step = wall_clock(), machine_clock.step
            if step and not was_stepped:
                self._message = (
                    f"at {format_time(now)[:19]}Z this machine's clock jumped {describe_step(step)} the time that "
                    f"has passed. Tocsin goes by such a jump only once it has lasted {format_duration(BELIEVED_AFTER)}"
                )
                log.warning(self._message, reason=Reason.CLOCK_STEPPED.value)
            if step or was_stepped:
                self._seen_at = now
            was_stepped = bool(step)
            await asyncio.sleep(1)

    def warnings(self) -> list[Problem]:
        return [Reason.CLOCK_STEPPED.problem(self._message)] if wall_clock() < self._seen_at + _SHOWN_FOR else []
