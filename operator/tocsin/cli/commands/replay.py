"""tocsin replay"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.options import AsSubject, Paths, Recursive, Strict, counted, load_or_exit, subject_of
from tocsin.core.errors import TocsinError
from tocsin.core.event import Event
from tocsin.core.printable import json_line
from tocsin.core.times import Micros, parse_time

if TYPE_CHECKING:
    from tocsin.offline.recordings.recording import Recording
    from tocsin.resources.loading.manifests import Manifests

_EVENTS_BEFORE_PROGRESS = 2000


class Output(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"


def command(
    paths: Paths,
    events: Annotated[
        str,
        typer.Option(metavar="FILE", envvar="TOCSIN_EVENTS", help="One CloudEvent a line, or - for standard input."),
    ],
    as_subject: AsSubject = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", envvar="TOCSIN_UNTIL", help="Run the clock on to this time, so that timers fire."),
    ] = None,
    output: Annotated[
        Output,
        typer.Option("--output", "-o", envvar="TOCSIN_OUTPUT", case_sensitive=False, help="How to print firings."),
    ] = Output.TABLE,
    explain: Annotated[
        bool, typer.Option("--explain", envvar="TOCSIN_EXPLAIN", help="Say where each event stopped, and why.")
    ] = False,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH",
            envvar="TOCSIN_AGAINST",
            help="Older manifests: print only the firings gained, lost or changed.",
        ),
    ] = None,
    recursive: Recursive = False,
    strict: Strict = False,
) -> None:
    """Run recorded events through Sensors on a virtual clock, and print the firings. Performs no action."""
    from tocsin.offline.recordings.recording import Recording

    if [*paths, *(against or ()), events].count("-") > 1:
        raise typer.BadParameter("standard input can be read only once", param_hint="-")
    if against and explain:
        raise typer.BadParameter("explain one version at a time: leave out --against", param_hint="--explain")
    end, subject = _time(until), subject_of(as_subject)
    manifests = _sensors_in(paths, recursive, strict)
    recording = Recording(events, manifests, subject)
    if against:
        summary = _print_difference(_sensors_in(against, recursive, strict=False), manifests, recording, end, output)
    else:
        summary = _print_firings(manifests, recording, end, output, explain)
    sys.stdout.flush()
    for oddity in recording.oddities.values():
        more = f" (and {counted(oddity.count - 1, 'more line')})" if oddity.count > 1 else ""
        print(f"{recording.name}:{oddity.line}: warning: {oddity.message}{more}", file=sys.stderr)
    print(f"{counted(recording.count, 'event')}, {summary}", file=sys.stderr)


def _time(text: str | None) -> Micros | None:
    try:
        return None if text is None else parse_time(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--until") from None


def _sensors_in(paths: list[str], recursive: bool, strict: bool) -> Manifests:
    manifests = load_or_exit(paths, strict=strict, cross_check=False, recursive=recursive)
    if not manifests.sensors:
        raise TocsinError(f"found no Sensor in {', '.join(paths)}")
    return manifests


def _print_firings(
    manifests: Manifests, recording: Recording, end: Micros | None, output: Output, explain: bool
) -> str:
    from tocsin.offline.outcomes import Noted
    from tocsin.offline.rendering import FiringTable, explanation
    from tocsin.offline.replay import Replay

    replay, table, count = Replay(manifests, explain=explain), FiringTable(manifests.sensors), 0
    several, reasons_seen = len(manifests.sensors) > 1, set[str]()
    for outcome in replay.play(_with_progress(recording), end):
        if isinstance(outcome, Noted):
            if explain:
                # With jsonl, standard output holds firings only.
                print(explanation(outcome, several), file=sys.stdout if output is Output.TABLE else sys.stderr)
            elif outcome.note.reason not in reasons_seen:
                reasons_seen.add(outcome.note.reason)
                kind = "skip" if outcome.note.outcome == "skipped" else "drop"
                print(f"warning: first {kind} of its kind: {explanation(outcome, several)}", file=sys.stderr)
            continue
        if output is Output.JSONL:
            print(json_line(outcome.record))
        elif explain:
            print(table.row(outcome))
        else:
            print(table.row(outcome) if count else f"{table.header}\n{table.row(outcome)}")
        count += 1
    summary = counted(count, "firing")
    tallies = {
        label: tally for label, tally in (("dropped", replay.drops()), ("values skipped", replay.skips())) if tally
    }
    for label, tally in tallies.items():
        summary += f"; {label}: " + ", ".join(f"{number:,} {reason}" for reason, number in tally.most_common())
    return summary + (" (--explain says why)" if tallies and not explain else "")


def _print_difference(old: Manifests, new: Manifests, recording: Recording, end: Micros | None, output: Output) -> str:
    from tocsin.offline.rendering import FiringTable
    from tocsin.offline.replay import compare

    comparison = compare(old, new, _with_progress(recording), end)
    table, counts = FiringTable(old.sensors + new.sensors), Counter[str]()
    for change, fired in comparison.changes():
        if output is Output.JSONL:
            print(json_line({"change": change} | fired.record))
        else:
            print(("" if counts else f"{'CHANGE':7}  {table.header}\n") + f"{change:7}  {table.row(fired)}")
        counts[change] += 1
    totals = ", ".join(f"{counts[change]:,} {change}" for change in ("gained", "lost", "changed"))
    return f"firings: {totals}, {comparison.same:,} the same"


def _with_progress(recording: Recording) -> Iterator[tuple[Event, Micros]]:
    """A bar appears on a terminal, once the file has turned out to be long."""
    arrivals = iter(recording)
    for arrival in arrivals:
        yield arrival
        if recording.count == _EVENTS_BEFORE_PROGRESS and sys.stderr.isatty():
            break
    else:
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        task = progress.add_task("", total=None)
        for arrival in arrivals:
            if recording.count % 1000 == 1:
                done, total = recording.progress()
                progress.update(task, completed=done, total=total, description=counted(recording.count, "event"))
            yield arrival
