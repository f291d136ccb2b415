"""aiomysql's connection, made to insist on TLS and to refuse a huge row.

It has no option for either, so this overrides three of its private methods. The tests of both fail if those change.
"""

from typing import Any

import aiomysql
from pymysql.charset import charset_by_name
from pymysql.constants import CLIENT

from tocsin.clients.databases import rows
from tocsin.clients.databases.sql_errors import DatabaseError

_PACKET_TOO_LARGE = 2020


class _Connection(aiomysql.Connection):  # type: ignore[misc]
    _packet_bytes = 0

    async def _request_authentication(self) -> None:
        """aiomysql would log in over plain text."""
        if self._ssl_context and not self.server_capabilities & CLIENT.SSL:
            raise DatabaseError("MySQL: the server does not offer TLS")
        await super()._request_authentication()

    async def _read_packet(self, *kind: Any) -> Any:
        self._packet_bytes = 0
        return await super()._read_packet(*kind)

    async def _read_bytes(self, count: int) -> Any:
        self._packet_bytes += count
        if self._packet_bytes > rows.LARGEST_ROW:
            if self._result:
                # Or closing the cursor would try to read the remaining rows.
                self._result.unbuffered_active = False
            self.close()
            # By these words SQLAlchemy knows to try no rollback, whose error would hide this one.
            raise aiomysql.OperationalError(_PACKET_TOO_LARGE, "Not connected")
        return await super()._read_bytes(count)


async def connect(**options: Any) -> Any:
    if "charset" in options and not charset_by_name(options["charset"]):
        raise DatabaseError("MySQL: the charset in urlSecret is not known")
    # aiomysql encodes a password as Latin-1, where the server's own client sends UTF-8.
    password = options.get("password", "").encode().decode("latin-1")
    connection = _Connection(**options | {"password": password})
    await connection._connect()
    return connection
