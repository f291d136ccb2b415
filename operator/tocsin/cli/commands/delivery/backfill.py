"""tocsin backfill"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

from tocsin.cli import asking, remote
from tocsin.cli.commands.delivery import choosing
from tocsin.cli.commands.replay import Output
from tocsin.cli.options import counted
from tocsin.cli.printing import clock_time, of_sensor, print_jsonl, print_table
from tocsin.console.protocol import Line
from tocsin.core.clock import wall_clock
from tocsin.core.errors import TocsinError

_PROGRESS_SECONDS = 2
_COLUMNS = ("ID", "TIME", "SENSOR", "TRIGGER", "KEY", "STATUS", "EVENTS")


def command(
    words: Annotated[list[str], asking.words_argument("sensor/NAME", "The Sensor.")],
    since: Annotated[
        str, typer.Option(envvar="TOCSIN_SINCE", metavar="T", help="Where to start: a time, or a duration as in 2h.")
    ],
    until: Annotated[
        str | None,
        typer.Option(envvar="TOCSIN_UNTIL", metavar="T", help="Where to stop, if before the Sensor's own position."),
    ] = None,
    trigger: choosing.Trigger = None,
    yes: Annotated[
        bool, typer.Option("--yes", envvar="TOCSIN_YES", help="Hand the Sensor the firings that it has never decided.")
    ] = False,
    everything: Annotated[
        bool,
        typer.Option("--all", envvar="TOCSIN_ALL", help="Take every firing that is not pending, even if it has run."),
    ] = False,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    context: asking.Context = None,
) -> None:
    """Run past events through a Sensor as it now stands, and print the firings. Nothing runs without --yes."""
    resource, _ = asking.split_words(words, 0)
    if not resource.startswith("sensor/"):
        raise typer.BadParameter("name the Sensor, as sensor/NAME")
    start, end = choosing.moment(since, "--since"), choosing.moment(until, "--until") if until else None
    if start >= (end or wall_clock()):
        raise typer.BadParameter("must be before --until" if end else "must be in the past", param_hint="--since")
    tally = _Tally()
    with asking.connect(resource, console, namespace, context) as tocsin:
        flags = {"yes": 1 if yes else None, "all": 1 if everything else None}
        records = tally.firings(tocsin.post("backfill", None, since=start, until=end, trigger=trigger, **flags))
        try:
            print_jsonl(records) if output is Output.JSONL else print_table(_COLUMNS, map(_row, records), measured=20)
        except remote.ProcessGone as error:
            again = "with --all it would repeat what has run" if everything else "it hands over nothing twice"
            raise TocsinError(f"{error}. The backfill did not finish. You can run it again: {again}") from None
    remote.tell(tally.summary(yes))


class _Tally:
    def __init__(self) -> None:
        self._statuses: Counter[str] = Counter()
        self._events, self._until = 0, ""
        self._told_at = time.monotonic()

    def firings(self, lines: Iterable[Line]) -> Iterator[Line]:
        for line in lines:
            if totals := line.get("totals"):
                self._statuses.update(totals["firings"])
                # Every partition reads every event.
                self._events, self._until = max(self._events, totals["events"]), totals["until"]
            elif not (progress := line.get("progress")):
                yield of_sensor(line)
            elif time.monotonic() > self._told_at + _PROGRESS_SECONDS:
                self._told_at = time.monotonic()
                so_far = f"{counted(progress['events'], 'event')} and {counted(progress['firings'], 'firing')} so far"
                remote.tell(f"{progress['doing']}: {so_far}, up to {clock_time(progress['reached'])}")

    def summary(self, yes: bool) -> str:
        statuses = self._statuses
        read = f"{counted(self._events, 'event')} up to {clock_time(self._until)}"
        missed = f"{statuses['handed over']:,} handed over" if yes else f"{statuses['new']:,} new"
        hint = ". Add --yes to hand the new ones to the Sensor" if statuses["new"] else ""
        firings = counted(statuses.total(), "firing")
        return f"{read} gave {firings}: {missed}, {statuses['decided']:,} already decided{hint}"


def _row(record: Line) -> list[str]:
    plain = (record[name] for name in ("sensor", "trigger", "key", "status"))
    return [record["id"], clock_time(record["time"]), *plain, choosing.events_cell(record)]
