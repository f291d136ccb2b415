"""What the operator hands to a pod: the file that `tocsin pod` reads, and the folder that `tocsin pool` reads."""

from pathlib import Path
from typing import Any

from pydantic import Field

from tocsin.bus.address import BusAddress
from tocsin.core.spec import Spec

# A Secret's keys are files in MOUNTS/secrets/NAME/, and a ConfigMap's in MOUNTS/config/NAME/.
MOUNTS = Path("/var/run/tocsin")


class PodConfig(Spec):
    resource: dict[str, Any] = Field(
        description="The EventSource or Sensor, with its namespace, name, uid, generation and creationTimestamp."
    )
    bus: BusAddress = Field(description="Its bus.")


# A pool's pod reads a folder. It holds the BusAddress in this file, and a PoolMember in each NAME.json.
POOL_BUS_FILE = "_bus"
MEMBER_SUFFIX = ".json"
# Why a pool's pod holds a member back. They are the operator's words for the same.
SECRET_NOT_FOUND, CONFIG_MAP_NOT_FOUND = "SecretNotFound", "ConfigMapNotFound"
# On this one the operator gives the member pods of its own.
CRASHES_POOL = "CrashesPool"


class PoolMember(Spec):
    resource: dict[str, Any] = Field(description="The Sensor, as in PodConfig.")
    mounts: list[str] = Field([], description="What the pod must have mounted for it. Only the operator reads this.")
