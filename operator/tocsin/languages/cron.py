"""Five-field cron schedules, as Argo Events reads them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

from tocsin.core.errors import CompileError
from tocsin.core.times import SECOND, Micros, from_datetime, to_datetime

_ZONE_PREFIX = re.compile(r"\s*(?:CRON_)?TZ=(\S+)")
_NO_MORE = 2**62


@dataclass(frozen=True, slots=True)
class Cron:
    """A time that a clock change skips comes at the end of the gap, and one that it repeats comes once."""

    fields: str
    zone: ZoneInfo

    def after(self, instant: Micros) -> Micros:
        return next((tick for tick in self._ticks(instant, reverse=False) if tick > instant), _NO_MORE)

    def at_or_before(self, instant: Micros) -> Micros | None:
        found = next((tick for tick in self._ticks(instant + SECOND, reverse=True) if tick <= instant), None)
        # Around a clock change, walking backwards can pass over a tick that walking forwards gives.
        while found is not None and (following := self.after(found)) <= instant:
            found = following
        return found

    def _ticks(self, start: Micros, *, reverse: bool) -> Iterator[Micros]:
        return map(from_datetime, CronSim(self.fields, to_datetime(start).astimezone(self.zone), reverse=reverse))


@lru_cache(maxsize=1024)
def compile_cron(text: str, zone: str = "UTC") -> Cron:
    """A CRON_TZ= prefix wins over `zone`."""
    if prefix := _ZONE_PREFIX.match(text):
        zone, text = prefix[1], text[prefix.end() :]
    try:
        time_zone = ZoneInfo(zone or "UTC")
    except (KeyError, ValueError, OSError):
        raise CompileError(f"{zone!r} is not a time zone: use an IANA name such as Europe/Paris") from None
    fields = text.replace("?", "*").split()
    if len(fields) != 5:
        raise CompileError(
            f"{text!r} is not a cron schedule: give minute, hour, day, month and weekday, as 0 9 * * MON"
        )
    # Argo takes */2 as a restriction, to be ORed with the other day field. cronsim would AND them.
    for index, whole in ((2, "1-31"), (4, "0-6")):
        fields[index] = "*" if fields[index] == "*/1" else fields[index].replace("*/", f"{whole}/")
    # Argo's week ends on Saturday, so 1/2 must not reach cronsim's second Sunday, 7.
    fields[4] = re.sub(r"(^|,)([0-6]|[A-Za-z]{3})/", r"\1\2-6/", fields[4])
    cron = Cron(" ".join(fields), time_zone)
    try:
        first = cron.after(0)
    except CronSimError as error:
        raise CompileError(f"{text!r} is not a cron schedule: {str(error).lower()}") from None
    if first == _NO_MORE:
        raise CompileError(f"the cron schedule {text!r} never comes")
    return cron


def _check(text: str) -> str:
    compile_cron(text)
    return text


CronText = Annotated[str, AfterValidator(_check)]
