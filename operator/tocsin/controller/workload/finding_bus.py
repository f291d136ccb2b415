"""Where a resource's bus is."""

from pydantic import ValidationError

from tocsin.bus.address import BusAddress
from tocsin.clients.kubernetes import Kubernetes
from tocsin.controller.children import KINDS, Children, version_of
from tocsin.controller.status.conditions import Blocked, Reason, condition, waiting


async def find_bus(api: Kubernetes, name: str, children: Children) -> tuple[BusAddress, str]:
    """From the bus's status, which keeps the last good address through an invalid edit. Also why it is not ready."""
    bus = await api.find(KINDS["EventBus"], children.owner.key.namespace, name)
    if bus is None:
        raise Blocked(waiting(Reason.EVENT_BUS_NOT_FOUND, f"there is no EventBus {name} in this namespace"))
    children.seen.add(version_of(bus))
    ready = condition(bus, "Ready")
    trouble = f"EventBus {name} is not ready: {ready.get('message', 'it is new')}"
    try:
        address = BusAddress.model_validate(bus.get("status", {}).get("config", {}).get("jetstream"))
    except ValidationError:
        raise Blocked(waiting(Reason.EVENT_BUS_NOT_READY, trouble)) from None
    return address, "" if ready.get("status") == "True" else trouble
