"""A PostgreSQL statement's rows, one at a time.

SQLAlchemy's cursor cannot write, and takes a batch of any size whole.
"""

from collections.abc import Mapping
from contextlib import aclosing
from typing import Any

import psycopg

from tocsin.clients.databases import rows as limits
from tocsin.clients.databases.rows import Rows
from tocsin.clients.databases.sql_errors import ROW_TOO_LARGE, DatabaseError, explained
from tocsin.clients.databases.statements import as_subquery

_TOO_LARGE = "tocsin_row is too large"


def refusing_huge_rows(statement: str) -> str:
    """libpq takes a row whole, whatever its size, so the server must refuse it. A cast that fails does that."""
    if not (parts := as_subquery(statement)):
        return statement
    start, query = parts
    verdict = f"case when octet_length(tocsin_row::text) > {limits.LARGEST_ROW} then '{_TOO_LARGE}' else 'true' end"
    # The offset keeps the planner from testing rows that the query itself leaves out.
    return f"{start}select * from (select * from {query} as given offset 0) as tocsin_row where ({verdict})::boolean"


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
        if isinstance(error, psycopg.DataError) and _TOO_LARGE in (error.diag.message_primary or ""):
            raise DatabaseError(f"PostgreSQL: {ROW_TOO_LARGE}") from None
        raise explained(error, "PostgreSQL") from None
