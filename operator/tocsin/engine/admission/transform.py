"""A dependency's transform: it replaces an event's data before the filters see it."""

from collections.abc import Callable, Iterable
from typing import Annotated

from pydantic import Field

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Json
from tocsin.core.spec import Fault, Spec
from tocsin.engine.admission.rejection import quote
from tocsin.languages.evaluation.syntax import compiled_by
from tocsin.languages.scripts.jq import compile_jq, compile_jq_counting
from tocsin.languages.scripts.lua import compile_lua

# Empty text, as a chart's template leaves it, means that there is no program.
_JqText = Annotated[str, compiled_by(lambda text: text and compile_jq(text))]
ScriptText = Annotated[str, compiled_by(lambda text: text and compile_lua(text))]


class Transform(Spec):
    """Rewrites the event's data, for this dependency's filters and parameters."""

    jq: _JqText = Field("", description="A jq program. Its first output, which must be an object, is the new data.")
    script: ScriptText = Field("", description="A Lua script that reads the global `event` and returns a table.")

    def faults(self) -> Iterable[Fault]:
        if self.jq and self.script:
            yield Fault(("script",), "is never run, since jq is set too", warning=True)

    def compile(self, saw_extra_outputs: Callable[[int], None] = lambda _: None) -> Callable[[Json], Json]:
        """The result raises EvaluationError only."""
        if self.jq:
            return _giving(compile_jq_counting(self.jq, saw_extra_outputs), (dict,), "jq must give an object")
        if self.script:
            return _giving(compile_lua(self.script), (dict, list), "the script must return a table")
        return lambda data: data


def _giving(run: Callable[[Json], Json], kinds: tuple[type, ...], rule: str) -> Callable[[Json], Json]:
    def transform(data: Json) -> Json:
        result = run(data)
        if not isinstance(result, kinds):
            raise EvaluationError(f"{rule}, not {quote(result)}")
        return result

    return transform
