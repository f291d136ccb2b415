"""tocsin firings"""

from collections.abc import Iterable
from heapq import nlargest
from typing import Annotated

import typer

from tocsin.cli import asking, remote
from tocsin.cli.commands.delivery import choosing
from tocsin.cli.commands.replay import Output
from tocsin.cli.printing import clock_time, of_sensor, print_jsonl, print_table
from tocsin.console.protocol import Line

_USUAL_LIMIT = 100
_COLUMNS = ("ID", "ENDED", "SENSOR", "TRIGGER", "KEY", "OUTCOME", "ATTEMPTS", "ERROR", "EVENTS")


def command(
    words: choosing.OneSensor = None,
    since: Annotated[
        str | None, typer.Option(envvar="TOCSIN_SINCE", metavar="T", help="All that ended since a time, or as in 2h.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(envvar="TOCSIN_UNTIL", metavar="T", help="Only those that ended by then.")
    ] = None,
    trigger: choosing.Trigger = None,
    key: choosing.Key = None,
    outcome: Annotated[
        str | None,
        typer.Option(
            envvar="TOCSIN_OUTCOME",
            metavar="HOW",
            help="succeeded, dead-letter, failed, unknown, superseded or dropped.",
        ),
    ] = None,
    limit: choosing.Limit = None,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    everywhere: asking.AllNamespaces = False,
    context: asking.Context = None,
) -> None:
    """Print how each firing ended, newest first. Without --since or --limit, the last 100."""
    resource, _ = asking.split_words(words, 0)
    start, end = since and choosing.moment(since, "--since"), until and choosing.moment(until, "--until")
    most, how = limit or (None if since else _USUAL_LIMIT), outcome and outcome.lower().replace("-", " ")
    with asking.connect(resource, console, namespace, context, everywhere, output) as tocsin:
        lines: Iterable[Line] = tocsin.get(
            "log", since=start, until=end, trigger=trigger, key=key, outcome=how, limit=most
        )
        if most:
            lines = nlargest(most, lines, key=lambda line: clock_time(line["endedAt"]))
        records = map(of_sensor, map(choosing.without_cursor, lines))
        count = print_jsonl(records) if output is Output.JSONL else print_table(_COLUMNS, map(_row, records))
    if not count and output is not Output.JSONL:
        remote.tell("the log has no such firing: for those that have not ended, see tocsin pending list")
    elif count == most and not limit:
        remote.tell(f"these are the last {most}: use --since or --limit for more")


def _row(record: Line) -> list[str]:
    outcome = record["outcome"] + (f" (retry {record['retried']})" if record["retried"] else "")
    events = " ".join(f"{name}={event_id}" for name, event_id in record["events"].items())
    named = (record[name] for name in ("sensor", "trigger", "key"))
    return [
        record["id"],
        clock_time(record["endedAt"]),
        *named,
        outcome,
        str(record["attempts"]),
        record["error"],
        events,
    ]
