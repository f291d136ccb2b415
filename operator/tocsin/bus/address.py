"""Where a JetStream bus is, and how to log in to it."""

from typing import Any

from pydantic import Field

from tocsin.core.spec import SecretRef, Spec
from tocsin.net.tls import TlsConfig


class BusAddress(Spec):
    url: str = Field(description="One or more nats:// or tls:// addresses, separated by commas.")
    stream: str = Field("default", description="The event stream's name, and the prefix of its subjects.")
    access_secret: SecretRef | None = Field(None, description="YAML with username and password, or with token.")
    tls: TlsConfig | None = Field(None, description="TLS for the connection.")
    stream_config: dict[str, Any] = Field(
        {}, description="For a stream that must be created: settings in JetStream's own JSON, such as num_replicas."
    )
    capacity: int = Field(0, description="The size of each server's volume in bytes, if it is known.")
