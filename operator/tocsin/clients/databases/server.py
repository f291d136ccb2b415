"""The fields that name a SQL database. Importing this loads no driver."""

from __future__ import annotations

import importlib
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from pydantic import Field

from tocsin.core.errors import needs_extra
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import SecretRef, Spec
from tocsin.net.tls import TlsConfig

if TYPE_CHECKING:
    from tocsin.clients.databases.sql import Database


class SqlServer(Spec):
    url_secret: SecretRef = Field(description="The Secret key that holds a postgresql://, mysql:// or sqlite:/// URL.")
    tls: TlsConfig | None = Field(None, description="Requires TLS, with a private CA or a client certificate if given.")

    def load_drivers(self) -> None:
        with needs_extra("sql"):
            importlib.import_module("tocsin.clients.databases.sql")

    def connected(self, secrets: Secrets, seconds: float) -> AbstractAsyncContextManager[Database]:
        """It connects at the first statement. `seconds` is the longest that one may run."""
        from tocsin.clients.databases.sql import open_database

        return open_database(secrets.read(self.url_secret), self.tls, secrets, seconds)
