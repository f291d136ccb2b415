"""tocsin tap"""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated

import typer

from tocsin.cli import asking, remote
from tocsin.cli.commands.replay import Output
from tocsin.cli.printing import clock_time, print_jsonl, print_table
from tocsin.console.protocol import BUS_SEQ, Line
from tocsin.core.errors import TocsinError
from tocsin.core.printable import brief, printable
from tocsin.core.times import parse_duration
from tocsin.core.wildcards import name_matches
from tocsin.resources.messages import suggestion

_POLL_SECONDS = 0.1
_MISS_NOTICE_SECONDS = 5
_MOST_NOTES = 5000
_NEW_POD_SECONDS = 300


def command(
    words: Annotated[
        list[str] | None,
        asking.words_argument(
            "[sensor/NAME] [NAME]",
            "A dependency, a rule, RULE/STEP_NUMBER, SOURCE or SOURCE/EVENT. Default: all sources.",
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(envvar="TOCSIN_SINCE", metavar="DURATION", help="Read back from the bus, as in 1h, up to now."),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", envvar="TOCSIN_FOLLOW", help="With --since: go on with new events.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(envvar="TOCSIN_LIMIT", min=1, metavar="N", help="Stop after this many events.")
    ] = None,
    output: asking.Format = Output.TABLE,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    everywhere: asking.AllNamespaces = False,
    context: asking.Context = None,
) -> None:
    """Print events as they pass a source, a dependency or a rule. The jsonl output is what replay reads."""
    resource, names = asking.split_words(words, 1)
    try:
        back = max(1, parse_duration(since)) if since else None
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--since") from None
    with asking.connect(resource, console, namespace, context, everywhere, output) as tocsin:
        tocsin.resource, node = _find(tocsin, names[0]) if names else (resource, "")
        if not node.startswith("rule/"):
            events = tocsin.get("events", node=node, since=back) if back and not follow else _live(tocsin, node, back)
        elif back:
            raise TocsinError("a rule's events are not on the bus: tap its source with --since, and replay that")
        else:
            events = _across_pods(tocsin, lambda: _from_history(tocsin, node), "events in between may be missed")
        if output is Output.JSONL:
            print_jsonl(islice(events, limit))
        elif not print_table(("TIME", "EVENT", "ID", "KEY", "DATA"), map(_row, islice(events, limit)), measured=1):
            remote.tell(f"no events in the last {since}")


def _find(tocsin: remote.Remote, name: str) -> tuple[str, str]:
    """The resource and the node that a name means. A dependency or a rule comes before an EventSource."""
    meanings: dict[str, dict[tuple[str, str], None]] = {}
    sources: dict[str, str] = {}
    for graph in tocsin.get("graph"):
        for node in graph["nodes"]:
            kind, _, short = node["id"].partition("/")
            if kind in ("source", "published"):
                sources |= {short: f"source/{short}", (owner := short.partition("/")[0]): f"source/{owner}"}
            elif kind in ("dependency", "rule"):
                for spelling in (short, node["id"]):
                    meanings.setdefault(spelling, {})[graph["resource"], node["id"]] = None
    if found := list(meanings.get(name, ())):
        if len(found) > 1:
            raise TocsinError(f"several Sensors have {name!r}: add one of {', '.join(each for each, _ in found)}")
        return found[0]
    if source := sources.get(name) or sources.get(name.removeprefix("source/")):
        return tocsin.resource, source
    short = name.removeprefix("source/")
    # A bare * would take any slip in a dependency's name for a source.
    if any(name_matches(each, short) and ("/" in each) == ("/" in short) for each in sources.keys() - {"*"}):
        return tocsin.resource, f"source/{short}"
    known = [*sources, *(short for short in meanings if "/" not in short)]
    raise TocsinError(printable(f"there is no source, dependency or rule {name!r} here{suggestion(name, known)}"))


def _live(tocsin: remote.Remote, node: str, back: int | None) -> Iterator[Line]:
    last_seq: int | None = None

    def read_on() -> Iterator[Line]:
        nonlocal last_seq
        for line in tocsin.get("events", node=node, since=back, follow=1, numbered=1, after=last_seq):
            last_seq = line.pop(BUS_SEQ, None)
            if line:
                yield line

    return _across_pods(tocsin, read_on, "reading on from the same place")


def _across_pods(tocsin: remote.Remote, read: Callable[[], Iterator[Line]], consequence: str) -> Iterator[Line]:
    while True:
        try:
            yield from read()
            return
        except remote.ProcessGone:
            if tocsin.find_again is None:
                raise
            remote.tell("the pod has gone: waiting for the next one")
            tocsin.consoles = _wait_for_pods(tocsin.find_again)
            remote.tell(f"following {', '.join(tocsin.consoles.values())}: {consequence}")


def _wait_for_pods(find: Callable[[], dict[str, str]]) -> dict[str, str]:
    deadline = time.monotonic() + _NEW_POD_SECONDS
    while True:
        time.sleep(1)
        try:
            return find()
        except TocsinError:
            if time.monotonic() > deadline:
                raise


def _from_history(tocsin: remote.Remote, node: str) -> Iterator[Line]:
    overviews = list(tocsin.get("overview"))
    if tocsin.find_again and not all(line["status"]["leader"] for line in overviews):
        raise remote.ProcessGone("no pod leads yet")
    if not all(line["history"] for line in overviews):
        raise TocsinError("a rule's events are read from the Sensor's history, and its spec.state.history is 0")
    cursors = [line["cursor"] for line in tocsin.get("notes", node=node, limit=0)]
    remote.tell("waiting for events")
    told_at = float("-inf")
    while True:
        lines = list(tocsin.get("notes", node=node, after=",".join(cursors), flowing=1, whole=1, limit=_MOST_NOTES))
        cursors = [line["cursor"] for line in lines]
        if any(line["missed"] for line in lines) and time.monotonic() > told_at + _MISS_NOTICE_SECONDS:
            told_at = time.monotonic()
            remote.tell("events may have been missed: the history turned over between two looks (spec.state.history)")
        for note in (note for line in lines for note in line["notes"]):
            key = {"key": note["key"]} if note["key"] else {}
            yield {"specversion": "1.0", **note["event"], "time": note["time"], **key}
        time.sleep(_POLL_SECONDS)


def _row(event: Line) -> list[str]:
    data = brief(event.get("transformed", event["data"]), 200)
    return [clock_time(event["time"]), f"{event['source']}/{event['subject']}", event["id"], event.get("key", ""), data]
