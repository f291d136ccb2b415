"""tocsin failed"""

from typing import Annotated

import typer

from tocsin.cli import asking, remote
from tocsin.cli.commands.replay import Output
from tocsin.cli.options import counted
from tocsin.cli.printing import clock_time, of_sensor, print_jsonl, print_table
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError
from tocsin.core.printable import brief

command = typer.Typer(no_args_is_help=True, help="List, retry or drop the firings that failed for good.")

Trigger = Annotated[
    str | None, typer.Option("--trigger", envvar="TOCSIN_TRIGGER", metavar="NAME", help="Those of this trigger.")
]


@command.command("list")
def list_failed(
    words: Annotated[list[str] | None, asking.words_argument("[sensor/NAME]", "Only this Sensor's.")] = None,
    trigger: Trigger = None,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    context: asking.Context = None,
) -> None:
    """Print the kept firings, oldest first, with their events and errors."""
    resource, _ = asking.split_words(words, 0)
    with asking.connect(resource, console, namespace, context) as tocsin:
        records = map(of_sensor, tocsin.get("failed", trigger=trigger))
        if output is Output.JSONL:
            print_jsonl(records)
        elif not print_table(
            ("ID", "TIME", "SENSOR", "TRIGGER", "KEY", "OUTCOME", "ATTEMPTS", "ERROR", "EVENTS"), map(_row, records)
        ):
            remote.tell("no failed firings are kept" + (f" for the trigger {trigger!r}" if trigger else ""))


def _row(record: Line) -> list[str]:
    events = " ".join(f"{name}={brief(event['data'])}" for name, event in record["events"].items())
    plain = (str(record[name]) for name in ("sensor", "trigger", "key", "outcome", "attempts"))
    error = f"{record['error']}: {brief(reply)}" if (reply := record.get("reply")) else record["error"]
    return [record["id"], clock_time(record["time"]), *plain, error, events]


def _settle(
    invoked: typer.Context,
    words: Annotated[
        list[str] | None, asking.words_argument("[sensor/NAME] [FIRING_ID]", "A firing, as failed list names it.")
    ] = None,
    trigger: Trigger = None,
    everything: Annotated[bool, typer.Option("--all", envvar="TOCSIN_ALL", help="Every kept firing.")] = False,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    context: asking.Context = None,
) -> None:
    resource, ids = asking.split_words(words, 1)
    firing_id = ids[0].strip().lower() if ids else ""
    if not (firing_id or trigger or everything) or (ids and (everything or not firing_id)):
        raise typer.BadParameter("give a firing's ID, --trigger NAME or --all")
    verb, done = ("retry", "retried") if invoked.info_name == "retry" else ("drop", "dropped")
    with asking.connect(resource, console, namespace, context) as tocsin:
        results = list(tocsin.post(verb, id=firing_id, trigger=trigger, all=1 if everything else None))
    count = sum(result["count"] for result in results)
    if firing_id and not count:
        raise TocsinError(f"no failed firing {firing_id!r} is kept: see tocsin failed list")
    if trigger and not count and not any(result["hasTrigger"] for result in results):
        raise TocsinError(f"there is no trigger {trigger!r}, and no failed firing of one is kept")
    if output is Output.JSONL:
        print_jsonl([{done: count}])
    else:
        print(done, counted(count, "firing"))
    if not all(result["complete"] for result in results):
        raise TocsinError("too many firings are pending to retry the rest: run this again once they have ended")


command.command("retry", help="Run kept firings again, with the same IDs and the trigger as it now stands.")(_settle)
command.command("drop", help="Forget kept firings, without running them.")(_settle)
