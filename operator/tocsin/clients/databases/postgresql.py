"""A PostgreSQL statement's rows, one at a time. SQLAlchemy streams through a cursor, and a cursor cannot write."""

from collections.abc import Mapping
from typing import Any

import psycopg

from tocsin.clients.databases.rows import Rows
from tocsin.clients.databases.sql_errors import explained


async def stream_into(rows: Rows, connection: Any, statement: str, values: Mapping[str, Any]) -> None:
    try:
        async with connection.cursor() as cursor:
            async for row in cursor.stream(statement, values):
                if not rows.count:
                    rows.name_columns([column.name for column in cursor.description])
                rows.add([row])
    except psycopg.Error as error:
        raise explained(error, "PostgreSQL") from None
