"""Why a filter stopped an event. Most rejections are only counted, so the words are made on demand."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from tocsin.core.event import Event, Json
from tocsin.languages.gjson.values import as_json

FILTERED = "filtered"
FILTER_ERROR = "filter_error"

_LONGEST_QUOTE = 120


class Rejection(Struct, gc=False):
    reason: str
    explain: Callable[[Json], str]
    seen: Json
    # An error may not come again: a pattern can run out of time once, and match the next time.
    is_certain: bool = True

    def __str__(self) -> str:
        return self.explain(self.seen)


# Never raises. None lets the event pass.
Check = Callable[[Event], Rejection | None]
# Of many events' data, the places of those that a check must still see. It is sure to find the others `filtered`.
Screen = Callable[[list[Json]], list[int]]
# What stands for such an event's rejection. The check gives the real one, to whoever wants it in words.
SCREENED_OUT = Rejection(FILTERED, str, "")


def failure(label: str, message: object) -> Rejection:
    """The filter could not be applied to this event."""
    return Rejection(FILTER_ERROR, str, f"filter {label}: {message}", not isinstance(message, Exception))


def quote(value: Json) -> str:
    text = repr(value[: _LONGEST_QUOTE + 1]) if isinstance(value, str) else as_json(value)
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."


def joined(checks: Sequence[Check], operator: str) -> Check:
    """Under `or`, one check's error does not stop another from passing the event."""
    if len(checks) == 1:
        return checks[0]

    def every(event: Event) -> Rejection | None:
        for check in checks:
            if (rejection := check(event)) is not None:
                return rejection
        return None

    def some(event: Event) -> Rejection | None:
        rejections, reason, is_certain = [], FILTERED, True
        for check in checks:
            if (rejection := check(event)) is None:
                return None
            rejections.append(rejection)
            if rejection.reason == FILTER_ERROR:
                reason, is_certain = FILTER_ERROR, is_certain and rejection.is_certain
        return Rejection(reason, _explain_all, rejections, is_certain)

    return some if operator == "or" else every


def _explain_all(rejections: list[Rejection]) -> str:
    return "; ".join(map(str, rejections)) or "filtersLogicalOperator is or, and there is no filter that could pass"
