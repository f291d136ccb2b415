"""The `sql` trigger."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

import msgspec

from tocsin.clients.databases.server import SqlServer
from tocsin.core.errors import ActionResult
from tocsin.triggers.databases.base import StatementAction, result_of
from tocsin.triggers.framework.base import Attempt, TriggerContext

if TYPE_CHECKING:
    from tocsin.clients.databases.sql import Database


class SqlTrigger(StatementAction, SqlServer):
    """Runs one statement on PostgreSQL, MySQL, MariaDB or SQLite, and commits it."""

    sender_fields = ("url_secret", "tls", "timeout")

    def load_client(self) -> None:
        self.load_drivers()

    def open_sender(self, context: TriggerContext) -> AbstractAsyncContextManager[Database]:
        return self.connected(context.secrets, self.timeout)

    async def send(self, sender: Database, attempt: Attempt) -> ActionResult:
        # As JSON text, a list or an object is one value to every driver.
        values = {
            name: msgspec.json.encode(value).decode() if isinstance(value, dict | list) else value
            for name, value in self.values_of(attempt).items()
        }
        return result_of(await sender.write(self.statement, values, most_bytes=attempt.result_bytes))
