"""What these commands share: the options that choose firings, and how one is acted on and printed."""

from typing import Annotated, NamedTuple

import typer

from tocsin.cli import asking
from tocsin.cli.remote import Remote
from tocsin.console.protocol import Line
from tocsin.core.clock import wall_clock
from tocsin.core.printable import brief
from tocsin.core.times import Micros, parse_duration, parse_time

_MOST_IDS = 1000

Trigger = Annotated[
    str | None, typer.Option("--trigger", envvar="TOCSIN_TRIGGER", metavar="NAME", help="Those of this trigger.")
]
Key = Annotated[str | None, typer.Option("--key", envvar="TOCSIN_KEY", metavar="K", help="Those of this key.")]
Limit = Annotated[
    int | None, typer.Option("--limit", envvar="TOCSIN_LIMIT", min=1, metavar="N", help="Print at most this many.")
]
Everything = Annotated[bool, typer.Option("--all", envvar="TOCSIN_ALL", help="Every one.")]
OneSensor = Annotated[list[str] | None, asking.words_argument("[sensor/NAME]", "Only this Sensor's.")]
SensorAndIds = Annotated[
    list[str] | None, asking.words_argument("[sensor/NAME] [FIRING_ID...]", "Firings, as list names them.")
]


class Choice(NamedTuple):
    resource: str
    ids: list[str]
    trigger: str | None
    key: str | None
    everything: bool

    def post(self, tocsin: Remote, route: str) -> list[Line]:
        everything = 1 if self.everything else None
        return list(tocsin.post(route, id=",".join(self.ids), trigger=self.trigger, key=self.key, all=everything))


def choose(words: list[str] | None, trigger: str | None, key: str | None, everything: bool) -> Choice:
    resource, given = asking.split_words(words, _MOST_IDS)
    ids = list(dict.fromkeys(each.strip().lower() for each in given))
    # An empty variable in a script must never come to mean all.
    is_blank = "" in (trigger, key) or not all(each.strip(",") for each in ids)
    if is_blank or not (ids or trigger or key or everything) or (ids and everything):
        raise typer.BadParameter("give a firing's ID, --trigger NAME, --key K or --all")
    return Choice(resource, ids, trigger, key, everything)


def moment(text: str, option: str) -> Micros:
    """A time, or a duration before now."""
    try:
        return max(1, parse_time(text) if ":" in text else wall_clock() - parse_duration(text))
    except ValueError:
        message = f"{text[:80]!r} is neither a duration, such as 2h, nor a time, such as 2026-01-05T09:30:00Z"
        raise typer.BadParameter(message, param_hint=option) from None


def events_cell(record: Line) -> str:
    return " ".join(f"{name}={brief(event['data'])}" for name, event in record["events"].items())


def error_cell(record: Line) -> str:
    return f"{record['error']}: {brief(reply)}" if (reply := record.get("reply")) else str(record["error"])


def without_cursor(line: Line) -> Line:
    return {name: value for name, value in line.items() if name != "cursor"}
