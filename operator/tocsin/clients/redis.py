"""A connection to a Redis server, for the `redis` and `redisStream` sources."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tocsin.clients.broker import HEARTBEAT, TIMEOUT, explained, farewell, host_and_port, split_address
from tocsin.core.errors import needs_extra
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import SecretRef, Spec
from tocsin.net.causes import network_cause
from tocsin.net.tls import TlsConfig

_SCHEMES = ("redis", "rediss")


def _address(text: str) -> str:
    address = split_address(text, *_SCHEMES)
    if "@" in address.netloc or address.path.strip("/") or address.query:
        raise ValueError("give only HOST:PORT here: username, password and db have fields of their own")
    return text


def load_redis() -> None:
    with needs_extra("redis"):
        import redis.asyncio  # noqa: F401


def _cause(error: Exception) -> str | None:
    from redis import exceptions

    if isinstance(error, exceptions.AuthenticationError):
        return "the user name or password is wrong or missing"
    if isinstance(error, exceptions.ResponseError):
        # The reply to a command that the server does not know, AUTH included, quotes its arguments.
        return str(error).partition(", with args")[0]
    if isinstance(error, exceptions.BusyLoadingError):
        return "it is still loading its data"
    if isinstance(error, exceptions.TimeoutError):
        return "no answer in time"
    if isinstance(error, exceptions.ConnectionError):
        return network_cause(error) or "the connection was closed"
    return None


class RedisServer(Spec):
    """The fields that say where a Redis server is and how to log in."""

    host_address: Annotated[str, AfterValidator(_address)] = Field(description="The server, as HOST:PORT.")
    username: str = Field("", description="The ACL user's name.")
    password: SecretRef | None = Field(None, description="The password.")
    db: int = Field(0, ge=0, description="The database's number.")
    tls: TlsConfig | None = Field(None, description="TLS for the connection.")

    @asynccontextmanager
    async def connected(self, secrets: Secrets) -> AsyncIterator[Any]:
        """A client that never retries. Its errors become TocsinErrors."""
        from redis.asyncio import Connection, ConnectionPool, Redis

        address = split_address(self.host_address, *_SCHEMES)
        with explained(f"Redis at {host_and_port(address)}", _cause):
            tls = self.tls.context(secrets) if self.tls else address.scheme == "rediss" or None

            # The client's own TLS class takes a key from a file only.
            class GivenTls(Connection):
                def _connection_arguments(self) -> Mapping[str, Any]:
                    return {**super()._connection_arguments(), "ssl": tls}

            pool = ConnectionPool(
                connection_class=GivenTls,
                host=address.hostname,
                port=address.port or 6379,
                db=self.db,
                username=self.username or None,
                password=secrets.read(self.password) if self.password else None,
                protocol=2,
                socket_connect_timeout=TIMEOUT,
                socket_timeout=HEARTBEAT + TIMEOUT,
            )
            try:
                yield Redis(connection_pool=pool)
            finally:
                await farewell(pool.disconnect())
