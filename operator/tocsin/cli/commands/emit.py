"""tocsin emit"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli import asking, remote
from tocsin.cli.commands.replay import Output
from tocsin.cli.printing import print_jsonl
from tocsin.console.protocol import LARGEST_EVENT
from tocsin.core.errors import TocsinError
from tocsin.core.json_text import read_json
from tocsin.core.printable import printable


def command(
    words: Annotated[
        list[str], asking.words_argument("[sensor/NAME] SOURCE/EVENT", "The EventSource and the event's name in it.")
    ],
    data: Annotated[
        str,
        typer.Option(
            "--data",
            "-d",
            envvar="TOCSIN_DATA",
            metavar="JSON",
            help="The event's whole data, or @FILE, or - for standard input. A webhook's has its body under body.",
        ),
    ] = "{}",
    event_id: Annotated[
        str | None, typer.Option("--id", envvar="TOCSIN_ID", help="The event's ID. Default: a random one.")
    ] = None,
    event_type: Annotated[
        str | None,
        typer.Option("--type", envvar="TOCSIN_TYPE", help="Default: the source's type if it runs there, else webhook."),
    ] = None,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    context: asking.Context = None,
) -> None:
    """Publish one event on the bus, and print its ID. Every Sensor that reads it acts on it."""
    # An EventSource may well be named "sensor".
    resource, names = asking.split_words(words, 1) if len(words) > 1 else ("", words)
    source, _, event = names[0].partition("/")
    if not (source and event):
        raise typer.BadParameter("write it as SOURCE/EVENT, such as plant/telemetry")
    body = _body(data)
    resource = resource or (f"eventsource/{source}" if namespace else "")
    with asking.connect(resource, console, namespace, context) as tocsin:
        (sent,) = tocsin.post("emit", body, source=source, event=event, id=event_id, type=event_type)
    if sent["duplicate"]:
        remote.tell("the bus has had an event with this ID in the last 5 minutes, so it was not stored again")
    if output is Output.JSONL:
        print_jsonl([sent])
    else:
        print(printable(sent["id"]))


def _body(data: str) -> bytes:
    name = "standard input" if data in ("-", "@-") else data[1:] if data.startswith("@") else "--data"
    try:
        if data in ("-", "@-"):
            data = sys.stdin.buffer.read(LARGEST_EVENT + 1).decode("utf-8-sig")
        elif data.startswith("@"):
            with Path(name).open(encoding="utf-8-sig") as file:
                data = file.read(LARGEST_EVENT + 1)
        body = data.encode()
    except OSError as error:
        raise TocsinError(f"{name}: cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise TocsinError(f"{name} is not UTF-8 text") from None
    if len(body) > LARGEST_EVENT:
        raise TocsinError(f"{name} is too large: an event's data may take {LARGEST_EVENT:,} bytes at most")
    try:
        read_json(body)
    except (ValueError, RecursionError) as error:
        raise TocsinError(f"""{name} is not JSON ({error}): write it like '{{"temp": 21}}'""") from None
    return body
