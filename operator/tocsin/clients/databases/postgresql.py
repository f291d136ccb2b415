"""A PostgreSQL statement's rows, one at a time.

SQLAlchemy's cursor cannot write, and takes a batch of any size whole.
"""

from collections.abc import Mapping
from contextlib import aclosing
from typing import Any

import psycopg

from tocsin.clients.databases.rows import Rows
from tocsin.clients.databases.sql_errors import explained


async def stream_into(
    rows: Rows, connection: Any, statement: str, values: Mapping[str, Any], *, to_the_end: bool
) -> None:
    try:
        async with connection.cursor() as cursor, aclosing(cursor.stream(statement, values)) as stream:
            async for row in stream:
                if not rows.count:
                    rows.name_columns([column.name for column in cursor.description])
                rows.add([row])
                if rows.cut and not to_the_end:
                    return
    except psycopg.Error as error:
        raise explained(error, "PostgreSQL") from None
