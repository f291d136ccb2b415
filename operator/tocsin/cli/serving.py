"""What `run` and `pod` share: their options, and a process's life from binding its ports to its signal."""

import asyncio
import faulthandler
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
import uvloop

from tocsin.console.protocol import VIEWER_KEY_FILE
from tocsin.core.waiting import alongside
from tocsin.net.connections import raise_file_limit
from tocsin.runtime.process.front import fronting
from tocsin.runtime.process.health import health_answers, health_app
from tocsin.runtime.process.listening import Address
from tocsin.runtime.process.process import Process
from tocsin.runtime.telemetry import logs

if TYPE_CHECKING:
    from aiohttp import web

    from tocsin.console.editor.home import Home


class Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Format(StrEnum):
    AUTO = "auto"
    TEXT = "text"
    JSON = "json"


def _address_option(name: str, meaning: str) -> Any:
    return typer.Option(
        f"--{name}", envvar=f"TOCSIN_{name.upper()}", parser=Address.parse, metavar="HOST:PORT", help=meaning
    )


Listen = Annotated[Address, _address_option("listen", "Serves /healthz, /readyz, /metrics and /status.")]
Console = Annotated[
    Address, _address_option("console", "Serves the console, which shows event data and takes commands.")
]
Partition = Annotated[
    int | None,
    typer.Option("--partition", envvar="TOCSIN_PARTITION", min=0, help="Run only this partition of each Sensor."),
]
LogLevel = Annotated[
    Level, typer.Option("--log-level", envvar="TOCSIN_LOG_LEVEL", help="At debug, libraries' own messages show too.")
]
LogFormat = Annotated[
    Format, typer.Option("--log-format", envvar="TOCSIN_LOG_FORMAT", help="auto is text on a terminal, else JSON.")
]
DEFAULT_LISTEN: Any = "127.0.0.1:7777"
DEFAULT_CONSOLE: Any = "127.0.0.1:7778"


def start(main: Callable[[], Coroutine[Any, Any, None]], level: Level, log_format: Format) -> None:
    logs.configure(level, log_format is Format.JSON or (log_format is Format.AUTO and not sys.stderr.isatty()))
    # A crash in a native library would otherwise leave no trace in the log.
    faulthandler.enable()
    raise_file_limit()
    uvloop.run(main())


@asynccontextmanager
async def serving(
    process: Process, listen: Address, console: Address, drafts: "Home | None" = None
) -> AsyncIterator[tuple[str, Address]]:
    """Gives the name under which this process holds leases, and the console's address."""
    loop = asyncio.get_running_loop()

    def stop() -> None:
        process.stopping.set()
        # A second signal ends it at once. That is safe: a crash loses nothing.
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, sys.exit, 1)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    async with (
        fronting(health_answers(process), lambda: _status_app(process), listen, "--listen") as bound,
        fronting({}, lambda: _console_app(process, drafts), console, "--console") as console_bound,
        alongside(process.keep_collecting()),
    ):
        yield f"{socket.gethostname()}/{bound}", console_bound


def _status_app(process: Process) -> "web.Application":
    from tocsin.console.app import viewers_route

    app = health_app(process)
    if key_file := os.environ.get(VIEWER_KEY_FILE):
        app.add_routes([viewers_route(process, Path(key_file))])
    return app


def _console_app(process: Process, drafts: "Home | None") -> "web.Application":
    from tocsin.console.app import console_app

    if drafts is None:
        return console_app(process)
    from tocsin.console.editor.routes import Editor

    return console_app(process, Editor(drafts))
