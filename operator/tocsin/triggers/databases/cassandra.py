"""The `cassandra` trigger."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, suppress
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from pydantic import Field

from tocsin.core.errors import ActionResult, needs_extra
from tocsin.core.spec import Fault
from tocsin.net.auth import BasicAuth
from tocsin.net.tls import TlsConfig
from tocsin.triggers.databases.base import StatementAction, result_of
from tocsin.triggers.framework.base import Attempt, TriggerContext

if TYPE_CHECKING:
    from tocsin.clients.databases.cassandra import Keyspace

_PORT = 9042


class CassandraTrigger(StatementAction):
    """Runs one prepared statement on Cassandra or ScyllaDB."""

    sender_fields = ("hosts", "keyspace", "auth", "tls")

    hosts: list[str] = Field(min_length=1, description="Nodes to contact first, as HOST or HOST:PORT, all on one port.")
    keyspace: str = Field("", description="The keyspace of tables that the statement names without one.")
    consistency: Literal["ANY", "ONE", "TWO", "THREE", "QUORUM", "ALL", "LOCAL_ONE", "LOCAL_QUORUM", "EACH_QUORUM"] = (
        Field("LOCAL_QUORUM", description="How many replicas must answer.")
    )
    auth: BasicAuth | None = Field(None, description="The role and password to log in with.")
    tls: TlsConfig | None = Field(None, description="Turns TLS on, with a private CA or a client certificate if given.")

    def unready(self) -> Iterator[Fault]:
        addresses = [_address(host) for host in self.hosts]
        for index, address in enumerate(addresses):
            if address is None:
                yield Fault(("hosts", index), "write it as HOST or HOST:PORT")
        if len({address[1] for address in addresses if address}) > 1:
            yield Fault(("hosts",), "the nodes must all use one port")

    def load_client(self) -> None:
        with needs_extra("cassandra"):
            importlib.import_module("tocsin.clients.databases.cassandra")

    def open_sender(self, context: TriggerContext) -> AbstractAsyncContextManager[Keyspace]:
        from tocsin.clients.databases.cassandra import open_keyspace

        ports = dict(filter(None, map(_address, self.hosts)))
        login = self.auth.read(context.secrets) if self.auth else None
        tls = self.tls.context(context.secrets) if self.tls else None
        return open_keyspace(list(ports), max(ports.values()), self.keyspace, login, tls)

    def is_connected(self, sender: Keyspace) -> bool:
        return sender.has_live_node

    async def send(self, sender: Keyspace, attempt: Attempt) -> ActionResult:
        values = self.values_of(attempt)
        return result_of(await sender.run(self.statement, values, self.consistency, self.timeout, attempt.result_bytes))


def _address(text: str) -> tuple[str, int] | None:
    with suppress(ValueError):
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.netloc == text and "@" not in text:
            return parts.hostname, parts.port or _PORT
    return None
