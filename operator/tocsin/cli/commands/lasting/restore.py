"""tocsin restore"""

import asyncio
import os
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from tocsin.cli import asking
from tocsin.cli.commands.lasting import where
from tocsin.cli.printing import print_table
from tocsin.cli.progress import Progress
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusUnavailable, TocsinError
from tocsin.core.times import format_time


def command(
    file: Annotated[Path, typer.Argument(help="What tocsin backup wrote.", show_default=False)],
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            envvar="TOCSIN_NAMESPACE",
            metavar="NS",
            help="Restore into this namespace: of a cluster, unless --state-dir is given.",
            rich_help_panel="Which Tocsin",
        ),
    ] = None,
    context: asking.Context = None,
    event_bus: where.EventBusName = "default",
    bus: where.BusUrl = None,
    state_dir: where.StateDir = None,
    reads_older: Annotated[
        bool | None,
        typer.Option(
            "--read-older/--skip-older",
            envvar="TOCSIN_READ_OLDER",
            help="If this bus has events from over an hour before the backup: whether restored Sensors act on them.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Put a backup onto a bus, for resources that start there afterwards. It never overwrites state."""
    from tocsin.runtime.backup.contents import check_backup
    from tocsin.runtime.backup.format import check_namespace
    from tocsin.runtime.backup.restoring import Restore

    check_namespace(namespace or "default")
    # Whether `tocsin run` may claim it, or a cluster. A bare server may serve either.
    scopes = [True] if state_dir else [False] if namespace else [True, False]
    with _opened(file) as backup, Progress() as progress:
        size = os.fstat(backup.fileno()).st_size

        def show(step: str) -> None:
            progress.say(f"{step}: {backup.tell() / size:.0%} of the file")

        async def restore() -> None:
            async with way.opened() as target:
                try:
                    await Restore(target, backup, contents, namespace or "", scopes, wall_clock(), reads_older).run(
                        show
                    )
                except BusUnavailable as error:
                    raise TocsinError(f"the restore was interrupted ({error}): run it again") from None

        try:
            contents = check_backup(backup, lambda: show("checking"))
        except (TocsinError, OSError) as error:
            raise TocsinError(f"{file}: {error}") from None
        with where.way_to(bus, state_dir, namespace, context, event_bus) as way:
            asyncio.run(restore())
    rows = (
        [namespace or each.namespace, f"{each.kind.lower()}/{each.name}", each.state_id] for each in contents.states
    )
    print_table(("NAMESPACE", "RESOURCE", "STATE ID"), rows)
    print(f"Restored {contents.describe()}, as of {format_time(contents.head.time)[:19]}Z")


def _opened(file: Path) -> BinaryIO:
    try:
        if file.exists() and not file.is_file():
            raise TocsinError(f"{file}: is no ordinary file, and a backup is read more than once")
        return file.open("rb")
    except OSError as error:
        raise TocsinError(f"{file}: cannot be read: {error.strerror}") from None
