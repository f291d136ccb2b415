"""tocsin run"""

import gc
from pathlib import Path
from typing import Annotated

import structlog
import typer

from tocsin.bus.address import BusAddress
from tocsin.bus.interface import Bus
from tocsin.cli import serving
from tocsin.cli.members import Latest, apply_edits, choose, suspended
from tocsin.cli.options import AllowSave, Paths, Recursive, exit_on_faults, load_or_exit
from tocsin.console.editor.file_home import FileHome
from tocsin.core.errors import TocsinError
from tocsin.core.waiting import alongside
from tocsin.resources.loading.manifests import Manifests
from tocsin.resources.loading.watching import WatchedManifests
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.process import Process

log = structlog.get_logger()


def command(
    paths: Paths,
    bus: Annotated[
        str | None,
        typer.Option(
            envvar="TOCSIN_BUS", metavar="nats://HOST:PORT", help="A JetStream server, in place of the embedded bus."
        ),
    ] = None,
    state_dir: Annotated[
        Path, typer.Option(envvar="TOCSIN_STATE_DIR", metavar="DIR", help="Where the embedded bus keeps its file.")
    ] = Path(".tocsin"),
    listen: serving.Listen = serving.DEFAULT_LISTEN,
    console: serving.Console = serving.DEFAULT_CONSOLE,
    webhook_host: Annotated[
        str, typer.Option(envvar="TOCSIN_WEBHOOK_HOST", metavar="HOST", help="The address that webhook ports bind to.")
    ] = "127.0.0.1",
    partition: serving.Partition = None,
    recursive: Recursive = False,
    watch: Annotated[
        bool, typer.Option("--watch", envvar="TOCSIN_WATCH", help="Apply edited, new and deleted files while running.")
    ] = False,
    allow_save: AllowSave = False,
    log_level: serving.LogLevel = serving.Level.INFO,
    log_format: serving.LogFormat = serving.Format.AUTO,
) -> None:
    """Run EventSources and Sensors in this process, with no cluster."""
    if bus and bus.partition("://")[0] not in ("nats", "tls"):
        raise typer.BadParameter("write it like nats://127.0.0.1:4222", param_hint="--bus")
    if watch and "-" in paths:
        raise typer.BadParameter("standard input cannot be watched: name files or folders", param_hint="--watch")
    if allow_save and not watch:
        raise typer.BadParameter("add --watch, so that what is saved also runs", param_hint="--allow-save")
    # Loading makes many objects and no garbage.
    gc.disable()
    watched = WatchedManifests(paths, recursive) if watch else None
    stamps = watched.stamps() if watched else {}
    if watched:
        manifests = exit_on_faults(watched.load_first())
    else:
        manifests = load_or_exit(paths, need_references=True, recursive=recursive)
    chosen = choose(manifests, partition)
    if not chosen and not watch:
        raise TocsinError("there is nothing to run: give an EventSource or a Sensor that is not suspended")
    latest = Latest(manifests)
    home = FileHome(lambda: latest.manifests, is_running=True, allow_save=allow_save)

    async def main() -> None:
        pooled = watch or sum(isinstance(resource, Sensor) for resource, _ in chosen) > 1
        process = Process(_open_bus(manifests, bus, state_dir), webhook_host, pooled=pooled, isolating=watch)
        async with serving.serving(process, listen, console, home) as (process.holder, console_address):
            process.members.apply(latest.members(chosen))
            process.suspended.apply(latest.members(suspended(manifests)))
            log.info("running", console=f"http://{console_address}/{home.fragment}")
            async with alongside(*([apply_edits(watched, stamps, latest, process, partition)] if watched else [])):
                await process.run()

    serving.start(main, log_level, log_format)


def _open_bus(manifests: Manifests, url: str | None, state_dir: Path) -> Bus:
    if url is None:
        from tocsin.bus.sqlite.bus import EmbeddedBus

        return EmbeddedBus(state_dir)
    from tocsin.bus.jetstream.bus import JetStreamBus

    # An external EventBus among the manifests gives the stream's name, the login and TLS.
    for described in manifests.buses:
        if external := described.spec.jetstream_exotic:
            secrets = manifests.secrets_in(described.identity().namespace)
            return JetStreamBus(external.address().model_copy(update={"url": url}), secrets)
    return JetStreamBus(BusAddress.model_validate({"url": url}), manifests.secrets)
