"""What the operator hands to a pod: the file that `tocsin pod CONFIG` reads."""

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
