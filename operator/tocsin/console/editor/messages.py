"""What the editor's server and its workers tell each other, one line of JSON at a time."""

import secrets

from msgspec import Struct

from tocsin.core.event import Json

# The exit statuses of a worker that has ended itself.
OUT_OF_MEMORY, OUT_OF_TIME = 3, 4
_MARK_KEY = secrets.token_hex(16)


class Brief(Struct, frozen=True):
    """What a draft is made from, and checked against. It holds no Secret's value, but all that the page may not see."""

    namespace: str
    # Empty for a new Sensor.
    name: str = ""
    # The text of the file that it is written in, if any.
    file: str = ""
    # The manifest that runs, if any.
    running: Json = None
    # The manifests that bear on its checks: ConfigMaps, Secrets with empty values, and those that publish events.
    neighbours: list[Json] = []
    # The other Sensors, as [namespace, name].
    others: list[tuple[str, str]] = []
    # Otherwise the Secrets are not known, and the only ConfigMaps are those that the running Sensor reads.
    is_local: bool = True
    # The server's, so that all its workers make the same marks: see text/concealing.py.
    mark_key: str = _MARK_KEY


class BusSupply(Struct, tag=True, frozen=True):
    """A console that hands out stretches of the bus."""

    console: str
    headers: dict[str, str] = {}


class FileSupply(Struct, tag=True, frozen=True):
    path: str
    # What messages call it.
    name: str
    # For a file of plain data.
    subject: tuple[str, str] | None = None


Supply = BusSupply | FileSupply


class Request(Struct):
    task: str
    # What the page sent.
    given: dict[str, Json]
    # Left out while it is as in the request before.
    brief: Brief | None = None
    supply: Supply | None = None
