"""Argo Events' backoff: the shape of retryStrategy, connectionBackoff and policy.k8s.backoff."""

import math
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from tocsin.core.spec import Spec
from tocsin.core.times import DAY, SECOND, format_duration, parse_duration

_LONGEST_WAIT = 365 * DAY


def _text_or_nanoseconds(value: object) -> int:
    if isinstance(value, int) and not isinstance(value, bool) and value >= 0:
        return value // 1000
    return parse_duration(str(value))


_Wait = Annotated[
    int,
    BeforeValidator(_text_or_nanoseconds),
    PlainSerializer(format_duration),
    WithJsonSchema({"x-kubernetes-int-or-string": True}),
]


class Backoff(Spec):
    """How often to try, and how long to wait in between."""

    steps: int = Field(5, ge=0, description="Attempts in all, the first included. 0 means 5.")
    duration: _Wait = Field(SECOND, description="The first wait, such as 2s. A bare integer is nanoseconds.")
    factor: float = Field(1, ge=0, allow_inf_nan=False, description="Multiplies the wait each time. 0 means 1.")
    jitter: float = Field(1, ge=0, allow_inf_nan=False, description="Adds up to this share of the wait, at random.")

    @property
    def attempts(self) -> int:
        return self.steps or 5

    def wait(self, failures: int, draw: float) -> float:
        """Seconds to wait after that many failed attempts; `draw` is a random number in [0, 1)."""
        growth = math.exp(min((failures - 1) * math.log(self.factor or 1), 100))
        return min(self.duration * growth * (1 + self.jitter * draw), _LONGEST_WAIT) / SECOND
