"""The EventBus resource."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from tocsin.bus.address import BusAddress
from tocsin.core.spec import Duration, Fault, SecretRef, Spec, Unsupported
from tocsin.core.times import format_duration
from tocsin.net.tls import TlsConfig
from tocsin.resources.models.base import DNS_LABEL, Resource
from tocsin.resources.models.pod import ContainerTemplate, PodSettings
from tocsin.resources.models.sizes import GIB, MIB, Size
from tocsin.resources.models.stream_config import StreamConfigText, parse_stream_config, unknown_settings

# A StatefulSet's name, here eventbus-NAME-js, has at most 52 characters.
LONGEST_MANAGED_NAME = 40
# The rest of a volume is for journals and failed firings.
_EVENTS_SHARE = 0.6
_STREAM_CONFIG = "YAML text with any of maxAge (168h), maxMsgs (no limit), maxBytes, replicas, duplicates (5m), discard"
_SERVER_URL = re.compile(r"((nats|tls)://)?([^/\s]+@)?([-\w.]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?/?")


class Persistence(Spec):
    """A volume for each server."""

    storage_class_name: str | None = Field(None, description="The StorageClass. The default is the cluster's.")
    access_mode: Literal["ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany"] = Field(
        "ReadWriteOnce", description="The volumes' access mode."
    )
    volume_size: Size = Field(20 * GIB, description="The size of each volume. Events may fill 60% of it.")
    retain: bool = Field(
        False, description="The volumes and credentials outlive the EventBus, and one of the same name takes them over."
    )


class _Servers(PodSettings):
    replicas: int = Field(3, description="How many servers run: 1, or 3 and more.")
    persistence: Persistence | None = Field(
        None, description="A volume for each server. Without one, a server's data goes with its pod."
    )
    max_payload: Size = Field(8 * MIB, description="The largest message that the servers take, such as 8MB.")
    container_template: ContainerTemplate | None = Field(None, description="Settings for the NATS container.")
    metrics_container_template: ContainerTemplate | None = Field(
        None, description="Accepted from Argo Events. No metrics sidecar runs."
    )

    def faults(self) -> Iterator[Fault]:
        if self.max_payload > 64 * MIB:
            yield Fault(("maxPayload",), "NATS takes at most 64MB")
        if self.persistence is None:
            message = "without persistence, events and Sensors' state are lost with the pods: add persistence: {}"
            yield Fault((), message, warning=True)


class JetStream(_Servers):
    """NATS JetStream servers that the operator runs."""

    version: str = Field(min_length=1, description="The NATS version, or latest. The chart maps it to an image.")
    settings: str = Field("", description="Lines for the jetstream block of the servers' configuration.")
    start_args: list[str] = Field([], description="More arguments for nats-server.")
    stream_config: StreamConfigText = Field("", description=f"{_STREAM_CONFIG}. An edit is applied in place.")
    reloader_container_template: ContainerTemplate | None = Field(
        None, description="Accepted from Argo Events. No reloader sidecar runs."
    )

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        yield from unknown_settings(self.stream_config)
        if self.replicas < 1 or self.replicas == 2:
            yield Fault(("replicas",), "give 1, or 3 and more: a cluster needs a majority to survive losing a server")
        elif parse_stream_config(self.stream_config).get("num_replicas", 0) > self.replicas:
            message = f"replicas is more than the bus has servers, so {self.replicas} is used"
            yield Fault(("streamConfig",), message, warning=True)

    def stream_settings(self) -> dict[str, Any]:
        """For BusAddress.stream_config."""
        settings: dict[str, Any] = {"num_replicas": 3}
        if self.persistence:
            settings["max_bytes"] = int(self.persistence.volume_size * _EVENTS_SHARE)
        settings |= parse_stream_config(self.stream_config)
        return settings | {"num_replicas": min(settings["num_replicas"], self.replicas)}


class JetStreamExotic(Spec):
    """NATS JetStream servers that someone else runs, such as Argo Events' own bus."""

    url: str = Field(description="One or more nats:// or tls:// addresses, separated by commas.")
    stream: str = Field(
        "default",
        pattern=r"^[-_a-zA-Z0-9]{1,64}$",
        description="The event stream's name and subject prefix. Give each namespace its own to share a server.",
    )
    access_secret: SecretRef | None = Field(None, description="YAML with username and password, or with token.")
    tls: TlsConfig | None = Field(None, description="TLS for the connection.")
    stream_config: StreamConfigText = Field("", description=f"{_STREAM_CONFIG}. Used only to create a missing stream.")

    def faults(self) -> Iterator[Fault]:
        yield from unknown_settings(self.stream_config)
        if not all(_SERVER_URL.fullmatch(url.strip()) for url in self.url.split(",")):
            yield Fault(("url",), "write it like nats://nats.example.svc:4222, with commas between servers")
        elif "@" in self.url:
            yield Fault(("url",), "anyone who can read this resource sees the login: use accessSecret", warning=True)

    def stream_settings(self) -> dict[str, Any]:
        """For BusAddress.stream_config."""
        return parse_stream_config(self.stream_config)

    def address(self) -> BusAddress:
        given = self.model_dump(mode="json", exclude_unset=True)
        return BusAddress.model_validate(given | {"streamConfig": self.stream_settings()})


_UNUSED = "Accepted from Argo Events. It has no effect on JetStream."


class NativeNats(_Servers):
    """Argo Events' NATS Streaming bus. NATS Streaming has reached its end of life, so this runs as JetStream."""

    replicas: int = Field(3, description="How many servers run. Fewer than 3 means 3.")
    auth: Literal["", "none", "token"] = Field("", description="Accepted from Argo Events. The bus always has auth.")
    max_age: Duration | None = Field(None, description="How long events are kept. The default is 7 days.")
    max_msgs: int | None = Field(None, ge=0, description="How many events are kept. The default is no limit.")
    max_bytes: str = Field("", pattern=r"^(\d+ ?([KMGTkmgt][Bb]?)?)?$", description="The most bytes of events kept.")
    max_subs: int | None = Field(None, description=_UNUSED)
    raft_heartbeat_timeout: str = Field("", description=_UNUSED)
    raft_election_timeout: str = Field("", description=_UNUSED)
    raft_lease_timeout: str = Field("", description=_UNUSED)
    raft_commit_timeout: str = Field("", description=_UNUSED)

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        yield Fault((), "NATS Streaming has reached its end of life, so this runs as JetStream", warning=True)
        try:
            parse_stream_config(self._stream_config())
        except ValueError as error:
            yield Fault((), str(error))

    def as_jetstream(self) -> JetStream:
        shared = self.model_dump(mode="json", exclude_unset=True, include=set(_Servers.model_fields))
        own = {"version": "latest", "replicas": max(self.replicas, 3), "streamConfig": self._stream_config()}
        return JetStream.model_validate(shared | own)

    def _stream_config(self) -> str:
        age = None if self.max_age is None else format_duration(self.max_age)
        limits = {"maxAge": age, "maxMsgs": self.max_msgs, "maxBytes": self.max_bytes.upper() or None}
        return "".join(f"{name}: {value}\n" for name, value in limits.items() if value is not None)


class Nats(Spec):
    """Argo Events' NATS Streaming bus."""

    native: NativeNats | None = Field(None, description="Runs as JetStream, with a warning. Prefer jetstream.")
    exotic: Unsupported = Field(None, description="Not supported yet.")

    def faults(self) -> Iterator[Fault]:
        if self.native is None:
            yield Fault((), "give native, or use jetstream in place of nats")


class EventBusSpec(Spec):
    """Exactly one kind of bus."""

    jetstream: JetStream | None = Field(None, description="NATS JetStream servers that the operator runs.")
    jetstream_exotic: JetStreamExotic | None = Field(None, description="NATS JetStream servers that already exist.")
    nats: Nats | None = Field(None, description="Argo Events' NATS Streaming bus, which runs as JetStream here.")
    kafka: Unsupported = Field(None, description="Not supported yet.")

    def faults(self) -> Iterator[Fault]:
        if [self.jetstream, self.jetstream_exotic, self.nats].count(None) != 2:
            yield Fault((), "give exactly one of jetstream, jetstreamExotic and nats")

    @property
    def managed(self) -> JetStream | None:
        """The servers that the operator must run, or None for an external bus."""
        return self.nats.native.as_jetstream() if self.nats and self.nats.native else self.jetstream

    def stream_settings(self) -> dict[str, Any]:
        """For BusAddress.stream_config."""
        bus = self.managed or self.jetstream_exotic
        return bus.stream_settings() if bus else {}


class EventBus(Resource):
    """Stores the events of a namespace's EventSources, and the state of its Sensors."""

    kind: Literal["EventBus"] = Field(description="The kind of resource.")
    spec: EventBusSpec = Field(description="Which bus to run or use.")

    def faults(self) -> Iterator[Fault]:
        name = self.metadata.name
        fits = len(name) <= LONGEST_MANAGED_NAME and re.fullmatch(DNS_LABEL, name)
        if (self.spec.jetstream or self.spec.nats) and not fits:
            message = f"a StatefulSet is named after it: use at most {LONGEST_MANAGED_NAME} characters, and no dot"
            yield Fault(("metadata", "name"), message)
