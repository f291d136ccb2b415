"""tocsin emit"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli import asking, remote
from tocsin.cli.commands.replay import Output
from tocsin.cli.printing import print_jsonl
from tocsin.cli.progress import Progress
from tocsin.console.protocol import LARGEST_EVENT, LONGEST_NAME
from tocsin.core.errors import EventRejected, TocsinError
from tocsin.core.json_text import read_json
from tocsin.core.printable import counted, printable
from tocsin.runtime.process.listening import Address

_BATCH = 500


def command(
    words: Annotated[
        list[str] | None,
        asking.words_argument("[sensor/NAME] SOURCE/EVENT", "The EventSource and the event's name in it."),
    ] = None,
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
    partition_key: Annotated[
        str | None,
        typer.Option(
            envvar="TOCSIN_PARTITION_KEY", help="Default: what the source's partitionKey gives, if it runs there."
        ),
    ] = None,
    events: Annotated[
        str | None,
        typer.Option(
            "--events",
            envvar="TOCSIN_EVENTS",
            metavar="FILE",
            help="In place of SOURCE/EVENT: publish what tap --output jsonl wrote. - is standard input.",
        ),
    ] = None,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    context: asking.Context = None,
) -> None:
    """Publish an event on the bus and print its ID, or a file of them. Every Sensor that reads one acts on it."""
    if events is not None:
        resource, names = asking.split_words(words, 1)
        if names or data != "{}" or event_id or event_type or partition_key:
            raise typer.BadParameter(
                "each event of the file has its own source, name, data, ID, type and key", param_hint="--events"
            )
        with ExitStack() as stack:
            batches = _batches(events) if not Path(events).is_file() else _checked_first(events)
            _publish(_publisher(resource, console, namespace, context, stack), batches, output)
        return
    if not words:
        raise typer.BadParameter("give SOURCE/EVENT, such as plant/telemetry, or --events FILE")
    # An EventSource may well be named "sensor".
    resource, names = asking.split_words(words, 1) if len(words) > 1 else ("", words)
    source, _, event = names[0].partition("/")
    if not (source and event):
        raise typer.BadParameter("write it as SOURCE/EVENT, such as plant/telemetry")
    body = _body(data)
    resource = resource or (f"eventsource/{source}" if namespace else "")
    with asking.connect(resource, console, namespace, context) as tocsin:
        (sent,) = tocsin.post(
            "emit", body, source=source, event=event, id=event_id, type=event_type, partitionKey=partition_key
        )
    if sent["duplicate"]:
        remote.tell("the bus has had an event with this ID in the last 5 minutes, so it was not stored again")
    if output is Output.JSONL:
        print_jsonl([sent])
    else:
        print(printable(sent["id"]))


def _publisher(
    resource: str, console: Address, namespace: str | None, context: str | None, stack: ExitStack
) -> remote.Remote:
    if resource or not namespace:
        return stack.enter_context(asking.connect(resource, console, namespace, context))
    from tocsin.cli.everywhere import groups_in, one_on_bus

    groups = [group for group in groups_in(namespace, context) if not group.is_suspended]
    if len({group.bus for group in groups}) > 1:
        raise TocsinError(f"{namespace} has several buses: name a sensor/NAME or eventsource/NAME on the one you mean")
    if found := one_on_bus(groups, context, stack):
        return found
    raise TocsinError(f"no pod of a Sensor or EventSource answers in namespace {namespace}")


def _checked_first(path: str) -> Iterator[bytes]:
    """So that a file with a bad line publishes nothing."""
    if not sum(1 for _ in _batches(path)):
        raise TocsinError(f"{path} holds no events")
    return _batches(path)


def _batches(path: str) -> Iterator[bytes]:
    from tocsin.bus import wire
    from tocsin.offline.recordings.recording import Recording
    from tocsin.resources.loading.manifests import Manifests

    recording = Recording(path, Manifests(), hint="give what tocsin tap --output jsonl wrote")
    # A pipe may be live, so its events do not wait for a batch to fill.
    most = _BATCH if Path(path).is_file() else 1
    lines: list[bytes] = []
    size = 0
    for event, _ in recording:
        try:
            if not all(0 < len(name.encode()) <= LONGEST_NAME for name in (event.source, event.subject)):
                raise EventRejected("malformed", f"its source and subject must take 1 to {LONGEST_NAME} bytes each")
            line = wire.encode(event, LARGEST_EVENT - 1) + b"\n"
        except EventRejected as rejected:
            raise TocsinError(f"{recording.name}: event {recording.count}: {rejected}") from None
        if size + len(line) >= LARGEST_EVENT and lines:
            yield b"".join(lines)
            lines, size = [], 0
        lines.append(line)
        size += len(line)
        if len(lines) == most:
            yield b"".join(lines)
            lines, size = [], 0
    if lines:
        yield b"".join(lines)


def _publish(tocsin: remote.Remote, batches: Iterator[bytes], output: Output) -> None:
    stored = repeats = 0
    try:
        with Progress() as progress:
            for sent in (line for batch in batches for line in tocsin.post("publish", batch)):
                stored, repeats = stored + (not sent["duplicate"]), repeats + sent["duplicate"]
                progress.say(f"published {counted(stored, 'event')}")
                if output is Output.JSONL:
                    print_jsonl([sent])
    except TocsinError as error:
        raise TocsinError(f"{error} (after {counted(stored, 'event')} had been published)") from None
    if repeats:
        remote.tell(f"{counted(repeats, 'event')} not stored again: the bus has had the same IDs in the last 5 minutes")
    if output is Output.TABLE:
        print(f"published {counted(stored, 'event')}")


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
