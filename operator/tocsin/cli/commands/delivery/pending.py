"""tocsin pending"""

from itertools import islice

import typer

from tocsin.cli import asking, remote
from tocsin.cli.commands.delivery import choosing
from tocsin.cli.commands.replay import Output
from tocsin.cli.options import counted
from tocsin.cli.printing import clock_time, of_sensor, print_jsonl, print_table
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError

command = typer.Typer(no_args_is_help=True, help="List, hurry or drop the firings that have not ended.")

_COLUMNS = ("ID", "TIME", "SENSOR", "TRIGGER", "KEY", "STATE", "ATTEMPTS", "NEXT ATTEMPT", "ERROR", "EVENTS")


@command.command("list")
def list_pending(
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
    """Print the pending firings, each trigger's oldest first, with their events and what they wait for."""
    resource, _ = asking.split_words(words, 0)
    with asking.connect(resource, console, namespace, context, everywhere, output) as tocsin:
        lines = islice(tocsin.get("pending", trigger=trigger, key=key, limit=limit), limit)
        records = map(of_sensor, map(choosing.without_cursor, lines))
        if output is Output.JSONL:
            print_jsonl(records)
        elif not print_table(_COLUMNS, map(_row, records)):
            remote.tell("no such firings are pending" if trigger or key else "no firings are pending")


def _row(record: Line) -> list[str]:
    plain = (str(record[name]) for name in ("sensor", "trigger", "key", "state", "attempts"))
    due = clock_time(record["nextAttempt"]) if record["nextAttempt"] else ""
    return [
        record["id"],
        clock_time(record["time"]),
        *plain,
        due,
        choosing.error_cell(record),
        choosing.events_cell(record),
    ]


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
    choice, is_retry = choosing.choose(words, trigger, key, everything), invoked.info_name == "retry"
    with asking.connect(choice.resource, console, namespace, context) as tocsin:
        results = choice.post(tocsin, "pending-retry" if is_retry else "pending-drop")
    count, left = (sum(result[name] for result in results) for name in ("count", "left"))
    if choice.ids and not (count or left):
        what = "waits to be retried" if is_retry else "is pending"
        raise TocsinError(f"no firing {', '.join(map(repr, choice.ids))} {what}: see tocsin pending list")
    if trigger and not (count or left) and not any(result["hasTrigger"] for result in results):
        raise TocsinError(f"there is no trigger {trigger!r}, and no firing of one is pending")
    done = "retried" if is_retry else "dropped"
    if output is Output.JSONL:
        print_jsonl([{done: count}])
    else:
        print(done, counted(count, "firing"))
    if not all(result["complete"] for result in results):
        raise TocsinError("too many of a suspended trigger's firings were picked out: drop all of them, with --trigger")
    if left and not is_retry:
        raise TocsinError(f"{counted(left, 'firing')} could not be dropped while being acted on: run this again")
    if count < len(choice.ids):
        what = "waits to be retried" if is_retry else "is pending"
        raise TocsinError(f"not every firing that you named {what}: see tocsin pending list")


command.command("retry", help="End the wait before the next attempt now.")(_settle)
command.command("drop", help="End pending firings without running them. No result or dead letter follows.")(_settle)
