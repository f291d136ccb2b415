"""The templates' sprig functions, as `sprig.NAME(...)` in a source filter."""

from datetime import datetime
from typing import Any

from tocsin.core.errors import EvaluationError
from tocsin.core.times import from_datetime, to_datetime
from tocsin.languages.cel.values import to_json
from tocsin.languages.evaluation.closures import CHARACTERS_PER_STEP, Function, anything, spend
from tocsin.languages.evaluation.syntax import unknown
from tocsin.languages.templates.functions import METER, SPRIG, Meter

_CALL_STEPS = 50


class _ExpressionMeter(Meter):
    """All the calls of one evaluation share its allowance."""

    def charge(self, work: int) -> None:
        spend(max(work, 0) // CHARACTERS_PER_STEP)


def sprig_function(name: str) -> Function:
    if name not in SPRIG:
        raise unknown("sprig function", name, SPRIG)

    def run(*arguments: Any) -> Any:
        spend(_CALL_STEPS)
        # Copying charges for a value's whole size, which sprig does not.
        copies = [argument if type(argument) is datetime else to_json(argument) for argument in arguments]
        token = METER.set(_ExpressionMeter())
        try:
            result = SPRIG[name](*copies)
        except EvaluationError:
            raise
        except Exception as error:
            raise ValueError(f"failed on these arguments ({type(error).__name__})") from None
        finally:
            METER.reset(token)
        return to_datetime(from_datetime(result)) if isinstance(result, datetime) else result

    return Function(run, (anything,), optional=1, variadic=True)
