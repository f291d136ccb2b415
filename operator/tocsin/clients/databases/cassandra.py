"""Prepared statements on Cassandra, through Apache's driver, which works in threads of its own."""

import asyncio
import base64
import ssl
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from decimal import Decimal
from threading import Thread
from typing import Any
from uuid import UUID

import msgspec
from cassandra import AuthenticationFailed, ConsistencyLevel, UnresolvableContactPoints
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.policies import DCAwareRoundRobinPolicy
from cassandra.query import tuple_factory

from tocsin.clients.databases.rows import Rows
from tocsin.clients.databases.sql_errors import DatabaseError
from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.times import MILLISECOND, parse_time
from tocsin.net.causes import network_cause

# Every release since Cassandra 2.2 speaks it, and so does ScyllaDB.
_PROTOCOL = 4
# The driver takes a page whole, and the server counts it in rows, whatever their size.
_FIRST_PAGE_ROWS = 16
_LARGEST_PAGE_ROWS = 500
_MOST_ROWS = 10_000


def _text(value: Json) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _whole(value: Json) -> int:
    number = Decimal(_text(value))
    if number.adjusted() > 100 or number != number.to_integral_value():
        raise ValueError
    return int(number)


def _milliseconds(value: Json) -> int:
    return parse_time(value) // MILLISECOND if isinstance(value, str) and not value.isdecimal() else _whole(value)


# A payload's values are often text, and the protocol wants each in its column's type.
_CONVERSIONS: dict[str, Callable[[Json], Any]] = {
    **dict.fromkeys(("text", "varchar", "ascii"), _text),
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint", "varint", "counter"), _whole),
    **dict.fromkeys(("float", "double"), float),
    **dict.fromkeys(("uuid", "timeuuid"), lambda value: UUID(_text(value))),
    "decimal": lambda value: Decimal(_text(value)),
    "boolean": lambda value: {"true": True, "false": False}[_text(value).lower()],
    "timestamp": _milliseconds,
    "blob": lambda value: base64.b64decode(value, validate=True),
}


def _converted(value: Json, kind: Any) -> Any:
    if value is None:
        return None
    if kind.typename in _CONVERSIONS:
        return _CONVERSIONS[kind.typename](value)
    if not kind.subtypes:
        return value
    value = msgspec.json.decode(value) if isinstance(value, str) else value
    if kind.typename == "map":
        return {_converted(name, kind.subtypes[0]): _converted(part, kind.subtypes[1]) for name, part in value.items()}
    if fields := getattr(kind, "fieldnames", None):
        value = [value.get(name) for name in fields]
    if not isinstance(value, list):
        raise TypeError
    if kind.typename in ("list", "set"):
        return [_converted(part, kind.subtypes[0]) for part in value]
    return tuple(_converted(part, of) for part, of in zip(value, kind.subtypes, strict=True))


class Keyspace:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._prepared: dict[str, Any] = {}
        self._preparing = asyncio.Lock()

    @property
    def has_live_node(self) -> bool:
        """The driver's own wait between attempts to reconnect grows to ten minutes."""
        return any(pool["open_count"] for pool in self._session.get_pool_state().values())

    async def run(
        self, statement: str, values: Mapping[str, Json], consistency: str, seconds: float, most_bytes: int
    ) -> Rows:
        """Pages are read only while their rows are wanted."""
        with _explained():
            async with self._preparing:
                if statement not in self._prepared:
                    self._prepared[statement] = await asyncio.to_thread(self._session.prepare, statement)
            bound = _bound(self._prepared[statement], values)
            bound.consistency_level, bound.fetch_size = ConsistencyLevel.name_to_value[consistency], _FIRST_PAGE_ROWS
            rows, paging_state = Rows([], _MOST_ROWS, most_bytes), None
            while True:
                page = await _finished(self._session.execute_async(bound, timeout=seconds, paging_state=paging_state))
                rows.columns = page.column_names or []
                rows.add(page.current_rows)
                if not (paging_state := page.paging_state):
                    return rows
                if rows.cut:
                    rows.is_counted = False
                    return rows
                # As many as would still fit, if they are like those so far.
                fitting = rows.room * rows.count // max(1, most_bytes - rows.room)
                bound.fetch_size = max(_FIRST_PAGE_ROWS, min(fitting, 2 * bound.fetch_size, _LARGEST_PAGE_ROWS))


def _bound(prepared: Any, values: Mapping[str, Json]) -> Any:
    # Cassandra folds the case of a name.
    folded, converted = {name.lower(): value for name, value in values.items()}, []
    for marker in prepared.column_metadata or ():
        if marker.name.lower() not in folded:
            raise DatabaseError(f"nothing is bound to {marker.name}: write each value as :name, not as ?")
        try:
            converted.append(_converted(folded[marker.name.lower()], marker.type))
            marker.type.to_binary(converted[-1], _PROTOCOL)
        except Exception:
            raise DatabaseError(f"the value for :{marker.name} is not a valid {marker.type.typename}") from None
    return prepared.bind(converted)


async def _finished(response: Any) -> Any:
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()
    response.add_callbacks(lambda _: done.set_result(None), done.set_exception)
    await asyncio.wrap_future(done)
    return response.result()


@contextmanager
def _explained() -> Iterator[None]:
    """The server's words can quote a value, so they go in the reply only."""
    try:
        yield
    except TocsinError:
        raise
    except UnresolvableContactPoints:
        raise DatabaseError("Cassandra: none of the hosts' names resolves") from None
    except NoHostAvailable as error:
        first = next(iter(error.errors.values()), None) if isinstance(error.errors, dict) else None
        if isinstance(first, AuthenticationFailed):
            raise DatabaseError("Cassandra: the login was refused") from None
        cause = f": {network_cause(first) or type(first).__name__}" if isinstance(first, BaseException) else ""
        raise DatabaseError(f"Cassandra: no node can be used{cause}") from None
    except Exception as error:
        raise DatabaseError(f"Cassandra: {type(error).__name__}", str(error)) from None


@asynccontextmanager
async def open_keyspace(
    hosts: list[str], port: int, keyspace: str, login: tuple[str, str] | None, tls: ssl.SSLContext | None
) -> AsyncIterator[Keyspace]:
    def connect() -> Any:
        return Cluster(
            hosts,
            port,
            protocol_version=_PROTOCOL,
            auth_provider=PlainTextAuthProvider(*login) if login else None,
            ssl_context=tls,
            execution_profiles={
                EXEC_PROFILE_DEFAULT: ExecutionProfile(DCAwareRoundRobinPolicy(), row_factory=tuple_factory)
            },
            schema_metadata_enabled=False,
            token_metadata_enabled=False,
        ).connect(keyspace or None)

    def shut_down(connected: asyncio.Future[Any]) -> None:
        with suppress(Exception, asyncio.CancelledError):
            Thread(target=connected.result().cluster.shutdown, daemon=True).start()

    # A thread cannot be cancelled, so a session that comes too late is shut down when it comes.
    connecting = asyncio.ensure_future(asyncio.to_thread(connect))
    try:
        with _explained():
            session = await asyncio.shield(connecting)
        yield Keyspace(session)
    finally:
        connecting.add_done_callback(shut_down)
