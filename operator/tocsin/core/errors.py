"""The error tree. A message is fit for users: it names the cause and holds no secret."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

# How much of a refusal's text is kept with a failure.
REPLY_BYTES = 1024
# What a result loses if it is too long.
_BULK = ("body", "rows", "object")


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


class ActionResult(NamedTuple):
    """What an action's receiver gave back, as JSON, and whether its bulk was left out for its size."""

    value: Any = None
    truncated: bool = False

    def without_bulk(self) -> "ActionResult":
        if self.value is None:
            return self
        return ActionResult({name: part for name, part in self.value.items() if name not in _BULK}, truncated=True)


NO_RESULT = ActionResult()


class ActionFailed(TocsinError):
    """One attempt of a trigger failed.

    `retry_after` is the wait, in seconds, that the receiver asked for, and `status` its code for the refusal, or 0.
    `reply` is the start of its own words. Those can quote a secret, so they are never part of the message.
    """

    def __init__(
        self,
        message: str,
        *,
        retry_after: float = 0,
        status: int = 0,
        reply: str | bytes = "",
        result: ActionResult = NO_RESULT,
    ) -> None:
        super().__init__(message)
        self.retry_after, self.status, self.result = retry_after, status, result
        start = reply[:REPLY_BYTES].encode(errors="replace") if isinstance(reply, str) else reply
        self.reply = start[:REPLY_BYTES].decode(errors="ignore")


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
