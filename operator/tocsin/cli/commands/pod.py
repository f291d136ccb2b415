"""tocsin pod: what the operator's pods run. It is internal."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.cli import serving
from tocsin.core.errors import TocsinError
from tocsin.core.spec import format_path
from tocsin.resources.loading.validation import check
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.mounts import MountedValues
from tocsin.runtime.process.pod_config import MOUNTS, PodConfig
from tocsin.runtime.process.process import Process

if TYPE_CHECKING:  # A Sensor's pod loads no source's model.
    from tocsin.resources.models.eventsource import EventSource


def command(
    config: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    listen: serving.Listen = serving.DEFAULT_LISTEN,
    console: serving.Console = serving.DEFAULT_CONSOLE,
    mounts: Annotated[Path, typer.Option(envvar="TOCSIN_MOUNTS")] = MOUNTS,
    partition: serving.Partition = None,
    log_level: serving.LogLevel = serving.Level.INFO,
    log_format: serving.LogFormat = serving.Format.JSON,
) -> None:
    """Run one EventSource or Sensor, as the operator has configured it."""
    given = PodConfig.model_validate_json(config.read_bytes())
    checked, faults = check(given.resource)
    if checked is None or given.resource["kind"] == "EventBus":
        raise TocsinError("; ".join(f"{format_path(fault.path)}: {fault.message}" for fault in faults))
    resource = cast("EventSource | Sensor", checked)
    secrets = MountedValues(mounts)

    async def main() -> None:
        process = Process(JetStreamBus(given.bus, secrets), listen.host)
        async with serving.serving(process, listen, console) as (holder, _):
            process.add(resource, replace(resource.identity(), partition=partition or 0), secrets, holder)
            await process.run_despite_refusals()

    serving.start(main, log_level, log_format)
