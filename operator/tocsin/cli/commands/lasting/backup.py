"""tocsin backup"""

import asyncio
import os
import tempfile
from base64 import b64decode
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import asking, remote
from tocsin.cli.commands.lasting import where
from tocsin.cli.progress import Progress
from tocsin.core.clock import wall_clock
from tocsin.core.errors import TocsinError
from tocsin.core.printable import printable
from tocsin.runtime.process.listening import Address

if TYPE_CHECKING:
    from tocsin.cli.direct import Way


def command(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Where to write it.", show_default=False)],
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    context: asking.Context = None,
    event_bus: where.EventBusName = "default",
    bus: where.BusUrl = None,
    state_dir: where.StateDir = None,
) -> None:
    """Copy the state of Sensors and EventSources, and the events that they have yet to read, while they run."""
    from tocsin.bus.sqlite.file import FILE_NAME
    from tocsin.runtime.backup.contents import check_backup

    if state_dir and not (state_dir / FILE_NAME).exists():
        raise TocsinError(f"{state_dir} holds no embedded bus")
    if str(file) == "-" or (file.exists() and not file.is_file()):
        raise typer.BadParameter("name an ordinary file, which is replaced only once the backup is whole")
    try:
        with ExitStack() as stack:
            # It has mode 0600 from the start.
            part = stack.enter_context(tempfile.NamedTemporaryFile(dir=file.parent, prefix=".tocsin-", delete=False))
            stack.callback(Path(part.name).unlink, missing_ok=True)
            progress = stack.enter_context(Progress())

            def write(piece: bytes) -> None:
                part.write(piece)
                progress.say(f"copied {part.tell() / 2**20:,.1f} MiB")

            if bus or state_dir or not (tocsin := _running(console, namespace, context, event_bus, stack)):
                way = stack.enter_context(where.way_to(bus, state_dir, namespace, context, event_bus))
                asyncio.run(_copy(way, namespace or "", bool(state_dir) or not namespace, write))
            else:
                for line in tocsin.post("backup"):
                    write(b64decode(line["piece"]))
            size = part.tell()
            part.flush()
            os.fsync(part.fileno())
            with Path(part.name).open("rb") as written:
                contents = check_backup(written, lambda: progress.say(f"checked {written.tell() / size:.0%}"))
            if not contents.states:
                hint = ": for a cluster's state, give -n NAMESPACE too" if bus and not namespace else ""
                raise TocsinError(f"the bus holds no state, so nothing was written{hint}")
            Path(part.name).replace(file)
    except OSError as error:
        raise TocsinError(f"{file}: cannot be written: {error.strerror}") from None
    print(printable(f"Wrote {contents.describe()} to {file} ({size:,} bytes)"))


def _running(
    console: Address, namespace: str | None, context: str | None, event_bus: str, stack: ExitStack
) -> remote.Remote | None:
    """None if nothing runs on that bus of the namespace."""
    if not namespace:
        return stack.enter_context(asking.connect("", console, None, context))
    from tocsin.cli.everywhere import groups_in, one_on_bus

    groups = groups_in(namespace, context)
    for other in sorted({group.bus for group in groups} - {event_bus}):
        remote.tell(f"the bus {other} is not in this backup: make one of it with --event-bus {other}")
    return one_on_bus([each for each in groups if each.bus == event_bus and not each.is_suspended], context, stack)


async def _copy(way: "Way", namespace: str, is_local: bool, write: Callable[[bytes], None]) -> None:
    from tocsin.runtime.backup.writing import Backup

    async with way.opened() as bus:
        async for piece in Backup(bus, namespace, is_local, wall_clock()).pieces():
            write(piece)
