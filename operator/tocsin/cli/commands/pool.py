"""tocsin pool: what a SensorPool's pods run. It is internal."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from tocsin.bus.address import BusAddress
from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.cli import serving
from tocsin.core.waiting import alongside
from tocsin.runtime.process.crashes import CrashWitness
from tocsin.runtime.process.mounted_members import MountedMembers
from tocsin.runtime.process.mounts import MountedValues
from tocsin.runtime.process.pod_config import MOUNTS, POOL_BUS_FILE
from tocsin.runtime.process.pool_process import PoolProcess


def command(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    namespace: Annotated[str, typer.Option(envvar="TOCSIN_NAMESPACE")] = "default",
    listen: serving.Listen = serving.DEFAULT_LISTEN,
    console: serving.Console = serving.DEFAULT_CONSOLE,
    mounts: Annotated[Path, typer.Option(envvar="TOCSIN_MOUNTS")] = MOUNTS,
    log_level: serving.LogLevel = serving.Level.INFO,
    log_format: serving.LogFormat = serving.Format.JSON,
) -> None:
    """Run the Sensors in a folder that the operator keeps up to date."""
    address = BusAddress.model_validate_json((folder / POOL_BUS_FILE).read_bytes())
    secrets = MountedValues(mounts)
    # In a pod, /tmp outlives the container.
    witness = CrashWitness(Path(tempfile.gettempdir(), "tocsin-at-work"))

    async def main() -> None:
        process = PoolProcess(JetStreamBus(address, secrets), listen.host, witness)
        async with (
            serving.serving(process, listen, console) as (process.holder, _),
            alongside(process.follow(MountedMembers(folder, namespace, secrets, witness))),
        ):
            await process.run_despite_refusals()

    serving.start(main, log_level, log_format)
