"""The error tree. A message is fit for users: it names the cause and holds no secret."""

from collections.abc import Iterator
from contextlib import contextmanager


class TocsinError(Exception):
    """A failure that is reported in one line, with no traceback."""


class CompileError(TocsinError, ValueError):
    """Text in one of the manifest's languages is wrong. A ValueError, so that pydantic adds the field path."""


class EvaluationError(TocsinError):
    """An expression, script, template or parameter failed on one event."""


class MissingReference(TocsinError):
    """A Secret or ConfigMap, or a key of one, is not at hand."""


class MissingExtra(TocsinError):
    """A connector's client library is not installed."""


class BusUnavailable(TocsinError):
    """The bus did not confirm a request. It may or may not have been carried out."""


class BusFull(BusUnavailable):
    """The bus as a whole has no room."""


class EventRejected(TocsinError):
    """The bus can never take this event, so sending it again is pointless."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class StoreRefused(TocsinError):
    """Stored data is damaged, too new or wrongly set up. It is left untouched, and a person must act."""


class ActionFailed(TocsinError):
    """One attempt of a trigger failed. `retry_after` is the wait, in seconds, that the receiver asked for."""

    def __init__(self, message: str, *, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of a connector's client."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{error.name} is not installed: in a clone of Tocsin, run pip install '.[{extra}]' (extra tocsin[{extra}])"
        ) from None


def describe(error: BaseException) -> str:
    """Only our own messages are quoted: a library's can hold a URL with a password."""
    if isinstance(error, BaseExceptionGroup):
        return describe(error.exceptions[0])
    if isinstance(error, TocsinError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{type(error).__name__}: {error.strerror}"
    return type(error).__name__
