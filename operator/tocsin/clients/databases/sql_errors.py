"""Why a statement failed. A database's own words can quote a value or a login, so few of them are passed on."""

import re

from tocsin.core.errors import TocsinError
from tocsin.net.causes import network_cause

ROW_TOO_LARGE = "a row is too large to read: leave out its largest columns"
# MySQL's errors that name only parts of the schema.
_MYSQL_QUOTABLE = {1048, 1052, 1054, 1136, 1146, 1305, 1364}
_MYSQL_MEANINGS = {
    1044: "the user may not use that database",
    1045: "the login was refused",
    1049: "the database does not exist",
    1062: "a unique key is repeated",
    1064: "the statement's syntax is wrong",
    1142: "the user may not do that",
    1205: "a lock was not granted in time",
    1213: "it met a deadlock",
    1452: "a foreign key is not met",
    1792: "a source's query may only read",
    1969: "it ran past its timeout",
    3024: "it ran past its timeout",
    2003: "the server cannot be reached",
    2006: "the connection was lost",
    2020: ROW_TOO_LARGE,
    2013: "the connection was lost",
}
# libpq gives no code for a connection that fails.
_CONNECTION_MEANINGS = {
    "password|authenticat|role .* does not exist|pg_hba": "the login was refused",
    "database .* does not exist": "the database does not exist",
    "resolve|translate host": "the host name does not resolve",
    "connection refused": "connection refused",
    "certificate|ssl": "TLS failed: check the server's certificate, and the tls block",
    "starting up|shutting down|recovery": "the server is starting or stopping",
    "too many|slots": "the server has no free connection",
    "timeout|timed out": "no answer in time",
    "closed|lost|terminat": "the connection was lost",
    "connection option": "the URL has an option that PostgreSQL does not know",
}


class DatabaseError(TocsinError):
    """`reply` has the database's own words, which are kept with a failed firing and never logged."""

    def __init__(self, message: str, reply: str = "") -> None:
        super().__init__(message)
        self.reply = reply


def explained(error: BaseException, database: str) -> DatabaseError:
    cause = {"PostgreSQL": _postgresql, "MySQL": _mysql, "SQLite": _sqlite}[database](error)
    # What a failed connection says can include part of the URL.
    is_of_statement = getattr(error, "sqlstate", None) or database != "PostgreSQL"
    is_of_login = database == "MySQL" and error.args[:1] in ((1044,), (1045,), (1049,), (2003,))
    return DatabaseError(f"{database}: {cause}", str(error) if is_of_statement and not is_of_login else "")


def _postgresql(error: BaseException) -> str:
    if not (state := getattr(error, "sqlstate", None)):
        meanings = (meaning for words, meaning in _CONNECTION_MEANINGS.items() if re.search(words, str(error), re.I))
        return next(meanings, type(error).__name__)
    # Values are sent apart from the statement, so an error of syntax or access cannot quote one.
    words = f": {str(error).splitlines()[0][:200]}" if state.startswith(("42", "25", "0A")) else ""
    return f"{type(error).__name__} (SQLSTATE {state}){words}"


def _mysql(error: BaseException) -> str:
    if not (error.args and isinstance(code := error.args[0], int)):
        return network_cause(error) or type(error).__name__
    if code in _MYSQL_QUOTABLE:
        return f"{error.args[1]} (error {code})"
    beneath = network_cause(error) if code == 2003 else None
    return f"{_MYSQL_MEANINGS.get(code, type(error).__name__)}{f': {beneath}' if beneath else ''} (error {code})"


def _sqlite(error: BaseException) -> str:
    """Its messages name parts of the schema, except those about a JSON path or a full-text query."""
    return type(error).__name__ if re.search("json|fts", str(error), re.I) else str(error)[:200]
