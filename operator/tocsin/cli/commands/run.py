"""tocsin run"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import structlog
import typer

from tocsin.bus.address import BusAddress
from tocsin.bus.interface import Bus
from tocsin.cli import serving
from tocsin.cli.options import Paths, Recursive, load_or_exit
from tocsin.core.errors import TocsinError
from tocsin.core.identity import Identity
from tocsin.core.spec import format_path
from tocsin.resources.loading.manifests import Manifests
from tocsin.resources.models.eventsource import EventSource
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.process import Process
from tocsin.sources.registry import port_clashes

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
    log_level: serving.LogLevel = serving.Level.INFO,
    log_format: serving.LogFormat = serving.Format.AUTO,
) -> None:
    """Run EventSources and Sensors in this process, with no cluster."""
    if bus and bus.partition("://")[0] not in ("nats", "tls"):
        raise typer.BadParameter("write it like nats://127.0.0.1:4222", param_hint="--bus")
    manifests = load_or_exit(paths, need_references=True, recursive=recursive)
    chosen = _choose(manifests, partition)

    async def main() -> None:
        process = Process(
            _open_bus(manifests, bus, state_dir),
            webhook_host,
            pooled=sum(isinstance(each, Sensor) for each, _ in chosen) > 1,
        )
        async with serving.serving(process, listen, console) as (holder, console_address):
            for resource, identity in chosen:
                process.add(resource, identity, manifests.secrets_in(identity.namespace), holder)
            log.info("running", console=f"http://{console_address}/")
            await process.run()

    serving.start(main, log_level, log_format)


def _choose(manifests: Manifests, partition: int | None) -> list[tuple[EventSource | Sensor, Identity]]:
    sources = [source for source in manifests.sources if not source.spec.suspend]
    entries = (((s.metadata.name, kind, name), entry) for s in sources for kind, name, entry in s.spec.entries())
    for clash in port_clashes(entries):
        raise TocsinError(f"EventSource {format_path(clash.path)}: {clash.message}")
    chosen: list[tuple[EventSource | Sensor, Identity]] = [(source, _local(source)) for source in sources]
    for sensor in manifests.sensors:
        numbers = [] if sensor.spec.suspend else range(sensor.spec.partitions)
        chosen += [(sensor, replace(_local(sensor), partition=n)) for n in numbers if partition in (None, n)]
    if partition and all(partition >= sensor.spec.partitions for sensor in manifests.sensors):
        raise TocsinError(f"no Sensor has a partition {partition}: they are numbered from 0 to spec.partitions - 1")
    if not chosen:
        raise TocsinError("there is nothing to run: give an EventSource or a Sensor that is not suspended")
    return chosen


def _local(resource: EventSource | Sensor) -> Identity:
    """A manifest saved from a cluster must not take over the journal of the resource that runs there."""
    given = resource.identity()
    return Identity(given.kind, given.name, given.namespace)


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
