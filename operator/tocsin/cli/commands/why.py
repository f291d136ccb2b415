"""tocsin why"""

import shlex
from collections.abc import Iterator
from functools import cache
from typing import Annotated

import typer

from tocsin.cli import asking
from tocsin.cli.commands.replay import Output
from tocsin.cli.printing import clock_time, of_sensor, print_jsonl, print_table
from tocsin.cli.remote import Remote
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError
from tocsin.core.printable import printable


def command(
    words: Annotated[
        list[str] | None, asking.words_argument("[sensor/NAME] [EVENT_ID]", "An event's ID, or a firing's.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(envvar="TOCSIN_KEY", metavar="K", help="In place of an ID: this key's latest events.")
    ] = None,
    limit: Annotated[
        int, typer.Option(envvar="TOCSIN_LIMIT", min=1, max=100, metavar="N", help="With --key: how many events.")
    ] = 5,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    everywhere: asking.AllNamespaces = False,
    context: asking.Context = None,
) -> None:
    """Say what became of an event: what took it, dropped it or holds it, what it fired, and how each attempt went."""
    resource, ids = asking.split_words(words, 1)
    wanted = ids[0] if ids else ""
    if bool(wanted) == bool(key):
        raise typer.BadParameter("give either an event's ID or --key")
    with asking.connect(resource, console, namespace, context, everywhere, output) as tocsin:
        steps = [of_sensor(line) for line in tocsin.get("why", id=wanted, key=key, limit=limit)]
        where = f" -n {namespace}" + (f" --context {shlex.quote(context)}" if context else "") if namespace else ""
        onward = [] if key or output is Output.JSONL else list(_links_not_followed(steps, tocsin, where))
    if not steps and key:
        raise TocsinError(
            f"the history holds no event of the key {key!r}, and it has no state and no firing. "
            "An event that a dependency's filter dropped has no key yet: "
            "find its ID with tocsin tap --since 1h. tocsin state --key shows the key's state"
        )
    if not steps:
        raise TocsinError(
            f"{wanted!r} is not in the history, among the firings or among the bus's latest events: "
            "it is older, or its source refused it or filtered it out"
        )
    if output is Output.JSONL:
        print_jsonl(steps)
        return
    print_table(("TIME", "SENSOR", "OF", "NODE", "KEY", "OUTCOME"), map(_row, steps))
    endings = [f"{step['sensor']}: {step['summary']}" for step in steps if step["summary"]]
    if endings and not key:
        print("", *map(printable, dict.fromkeys([*endings, *onward])), sep="\n")


def _links_not_followed(steps: list[Line], tocsin: Remote, where: str) -> Iterator[str]:
    """Where the chain leaves what was asked, the command that goes on."""
    list_sensors, answered = cache(tocsin.list_sensors), {step["sensor"] for step in steps}

    def command(sensor: str, link: Line) -> str:
        return f"tocsin why{where} {shlex.join([f'sensor/{sensor}', link['id']])}"

    for step in steps:
        if (link := step.get("madeBy")) and not link["followed"]:
            said = f"{step['sensor']}: Sensor {link['source']} made {_name(link)}"
            yield f"{said}. For its steps, run: {command(link['source'], link)}"
        for link in step.get("published", ()):
            said = f"{step['sensor']}: published {_name(link)}"
            readers = [name for name in _readers(list_sensors(), link) if name not in answered]
            for name in readers:
                yield f"{said}. For the next steps, run: {command(name, link)}"
            if not (readers or link["followed"]):
                yield f"{said}, which no Sensor here has steps for. To ask another, run: {command('NAME', link)}"


def _name(link: Line) -> str:
    return f"{link['source']}/{link['subject']}"


def _readers(sensors: list[Line], link: Line) -> Iterator[str]:
    for sensor in sensors:
        dependencies = sensor.get("spec", {}).get("dependencies", ())
        if any(f"{each.get('eventSourceName')}/{each.get('eventName')}" == _name(link) for each in dependencies):
            yield sensor["metadata"]["name"]


def _row(step: Line) -> list[str]:
    subject = f"firing {step['firing']}" if step["firing"] else f"event {step['event']['id']}" if step["event"] else ""
    outcome = step["outcome"] + (f" ({step['reason']})" if step["reason"] else "")
    outcome += f": {step['detail']}" if step["detail"] else ""
    outcome += "".join(f"; published {_name(link)}" for link in step.get("published", ()))
    return [clock_time(step["time"]), step["sensor"], subject, step["node"], step["key"], outcome]
