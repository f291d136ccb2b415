"""The options by which backup and restore find a bus."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tocsin.cli.direct import Way

_PANEL = "Which Tocsin"

BusUrl = Annotated[
    str | None,
    typer.Option(
        "--bus",
        envvar="TOCSIN_BUS",
        metavar="nats://HOST:PORT",
        help="Go straight to this JetStream server.",
        rich_help_panel=_PANEL,
    ),
]
StateDir = Annotated[
    Path | None,
    typer.Option(
        "--state-dir",
        envvar="TOCSIN_STATE_DIR",
        metavar="DIR",
        help="Go straight to the embedded bus in this folder.",
        rich_help_panel=_PANEL,
    ),
]
EventBusName = Annotated[
    str,
    typer.Option(
        "--event-bus",
        envvar="TOCSIN_EVENT_BUS",
        metavar="NAME",
        help="With -n: which of the namespace's EventBuses.",
        rich_help_panel=_PANEL,
    ),
]


@contextmanager
def way_to(
    url: str | None, state_dir: Path | None, namespace: str | None, context: str | None, event_bus: str
) -> Iterator["Way"]:
    from tocsin.bus.address import BusAddress
    from tocsin.cli.direct import Way, cluster_bus

    if url and state_dir:
        raise typer.BadParameter("give either --bus or --state-dir")
    if url and url.partition("://")[0] not in ("nats", "tls"):
        hint = "write it like nats://127.0.0.1:4222. An EventBus is chosen with -n and --event-bus"
        raise typer.BadParameter(hint, param_hint="--bus")
    if url or state_dir:
        yield Way(state_dir or BusAddress.model_validate({"url": url}))
    elif namespace:
        with cluster_bus(namespace, context, event_bus) as way:
            yield way
    else:
        raise typer.BadParameter("say where, with --state-dir DIR, --bus nats://HOST:PORT or -n NAMESPACE")
