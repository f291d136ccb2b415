"""tocsin failed"""

from itertools import islice

import typer

from tocsin.cli import asking, remote
from tocsin.cli.commands.delivery import choosing
from tocsin.cli.commands.replay import Output
from tocsin.cli.options import counted
from tocsin.cli.printing import clock_time, of_sensor, print_jsonl, print_table
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError

command = typer.Typer(no_args_is_help=True, help="List, retry or drop the firings that failed for good.")


@command.command("list")
def list_failed(
    words: choosing.OneSensor = None,
    trigger: choosing.Trigger = None,
    key: choosing.Key = None,
    limit: choosing.Limit = None,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    everywhere: asking.AllNamespaces = False,
    context: asking.Context = None,
) -> None:
    """Print the kept firings, oldest first, with their events and errors."""
    resource, _ = asking.split_words(words, 0)
    with asking.connect(resource, console, namespace, context, everywhere, output) as tocsin:
        lines = islice(tocsin.get("failed", trigger=trigger, key=key, limit=limit), limit)
        records = map(of_sensor, map(choosing.without_cursor, lines))
        if output is Output.JSONL:
            print_jsonl(records)
        elif not print_table(
            ("ID", "TIME", "SENSOR", "TRIGGER", "KEY", "OUTCOME", "ATTEMPTS", "ERROR", "EVENTS"), map(_row, records)
        ):
            remote.tell("no failed firings are kept" + (f" for the trigger {trigger!r}" if trigger else ""))


def _row(record: Line) -> list[str]:
    plain = (str(record[name]) for name in ("sensor", "trigger", "key", "outcome", "attempts"))
    return [record["id"], clock_time(record["time"]), *plain, choosing.error_cell(record), choosing.events_cell(record)]


def _settle(
    invoked: typer.Context,
    words: choosing.SensorAndIds = None,
    trigger: choosing.Trigger = None,
    key: choosing.Key = None,
    everything: choosing.Everything = False,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    context: asking.Context = None,
) -> None:
    choice = choosing.choose(words, trigger, key, everything)
    verb, done = ("retry", "retried") if invoked.info_name == "retry" else ("drop", "dropped")
    with asking.connect(choice.resource, console, namespace, context) as tocsin:
        results = choice.post(tocsin, verb)
    count = sum(result["count"] for result in results)
    if choice.ids and not count:
        raise TocsinError(f"no failed firing {', '.join(map(repr, choice.ids))} is kept: see tocsin failed list")
    if trigger and not count and not any(result["hasTrigger"] for result in results):
        raise TocsinError(f"there is no trigger {trigger!r}, and no failed firing of one is kept")
    if output is Output.JSONL:
        print_jsonl([{done: count}])
    else:
        print(done, counted(count, "firing"))
    if not all(result["complete"] for result in results):
        raise TocsinError("too many firings are pending to retry the rest: run this again once they have ended")
    if count < len(choice.ids):
        raise TocsinError("the other IDs are of no kept firing: see tocsin failed list")


command.command("retry", help="Run kept firings again, with the same IDs and the trigger as it now stands.")(_settle)
command.command("drop", help="Forget kept firings, without running them.")(_settle)
