"""tocsin state"""

from collections.abc import Iterator
from typing import Annotated

import typer

from tocsin.cli import asking
from tocsin.cli.commands.replay import Output
from tocsin.cli.printing import print_jsonl, print_table
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.printable import brief


def command(
    words: Annotated[
        list[str] | None, asking.words_argument("[sensor/NAME | eventsource/NAME]", "Only this resource.")
    ] = None,
    key: Annotated[str | None, typer.Option(envvar="TOCSIN_KEY", metavar="K", help="Only this key.")] = None,
    limit: Annotated[
        int,
        typer.Option(envvar="TOCSIN_LIMIT", min=0, max=10_000, metavar="N", help="How many keys of each partition."),
    ] = 20,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    everywhere: asking.AllNamespaces = False,
    context: asking.Context = None,
) -> None:
    """Print held events, rule state, open alerts and pending timers, and the state of sources."""
    resource, _ = asking.split_words(words, 0)
    with asking.connect(resource, console, namespace, context, everywhere, output) as tocsin:
        records = (record for line in tocsin.get("state", key=key, limit=limit) for record in _records(line))
        if output is Output.JSONL:
            count = print_jsonl(records)
        else:
            count = print_table(("RESOURCE", "KEY", "KIND", "NODE", "STATE"), map(_row, records))
    if key and not count:
        raise TocsinError(f"no state is held for the key {key!r}")


def _records(line: Line) -> Iterator[Line]:
    origin = {name: line[name] for name in ("resource", "namespace", "partition")}
    for kind, node, state in _facts(line):
        yield {**origin, "key": line.get("key", ""), "kind": kind, "node": node, "state": state}


def _facts(line: Line) -> Iterator[tuple[str, str, Json]]:
    if "entry" in line:
        yield "source", line["entry"], {"type": line["type"], **line["state"]}
        return
    if "totals" in line:
        yield "totals", "", line["totals"]
        return
    if line["key"]:
        yield "key", "", {"lastSeen": line["lastSeen"], "waiting": line["waitingCount"]}
    for node, held in line["held"].items():
        yield from (("held", node, {"name": name, **event}) for name, event in held.items())
    alerting = {alert["node"] for alert in line["alerts"]}
    yield from (("alert" if node in alerting else "step", node, state) for node, state in line["steps"].items())
    yield from (("latest", name, {"data": data}) for name, data in line["latest"].items())
    yield from (("row", name, {"data": data}) for name, data in line.get("lookupRows", {}).items())
    yield from (("timer", timer.pop("node"), timer) for timer in line["timers"])
    yield from (
        ("waiting", event.pop("node", f"dependency/{event.pop('dependency')}"), event) for event in line["waiting"]
    )


def _row(record: Line) -> list[str]:
    facts = (f"{name}={_text(value)}" for name, value in record["state"].items() if value is not None)
    return [record["resource"], record["key"], record["kind"], record["node"], " ".join(facts)]


def _text(value: Json) -> str:
    return value if isinstance(value, str) and len(value) < 100 and len(value.split()) == 1 else brief(value)
