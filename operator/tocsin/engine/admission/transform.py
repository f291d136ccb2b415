"""A dependency's transform: it replaces an event's data before the filters see it."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from tocsin.core.columns import leading
from tocsin.core.errors import EvaluationError
from tocsin.core.event import Json
from tocsin.core.spec import Fault, Spec
from tocsin.engine.admission.rejection import quote
from tocsin.languages.evaluation.syntax import compiled_by
from tocsin.languages.scripts.jq import compile_jq, jq_script
from tocsin.languages.scripts.lua import compile_lua, lua_script
from tocsin.languages.scripts.script import Script

# Empty text, as a chart's template leaves it, means that there is no program.
_JqText = Annotated[str, compiled_by(lambda text: text and compile_jq(text), "script")]
ScriptText = Annotated[str, compiled_by(lambda text: text and compile_lua(text), "script")]


class Transform(Spec):
    """Rewrites the event's data, for this dependency's filters and parameters."""

    jq: _JqText = Field("", description="A jq program. Its first output, which must be an object, is the new data.")
    script: ScriptText = Field("", description="A Lua script that reads the global `event` and returns a table.")

    def faults(self) -> Iterable[Fault]:
        if self.jq and self.script:
            yield Fault(("script",), "is never run, since jq is set too", warning=True)

    def compile(self) -> "Transformer | None":
        if self.jq:
            return Transformer(jq_script(self.jq), is_jq=True)
        return Transformer(lua_script(self.script), is_jq=False) if self.script else None


class Transformer:
    def __init__(self, script: Script, *, is_jq: bool) -> None:
        self.script, self._is_jq = script, is_jq

    def __call__(self, data: Json) -> tuple[Json, int]:
        """The new data, and how many more outputs there were. Raises EvaluationError only."""
        return self._checked(self.script(data))

    def peek(self, data: Json) -> tuple[Json, int]:
        """The same, from an answer that was fetched ahead."""
        return self._checked(self.script.peek(data))

    def peek_each(self, batch: list[Json]) -> list[Json]:
        """The new data, up to the first whose answer is not there, or is anything but one object."""
        answers = self.script.peek_each(batch)
        if self._is_jq:
            answers = [answer[0] if type(answer) is list and not answer[1] else None for answer in answers]
        return answers[: leading([type(answer) is dict for answer in answers])]

    def _checked(self, answer: Json) -> tuple[Json, int]:
        result, extra = answer if self._is_jq else (answer, 0)
        if isinstance(result, dict) or (isinstance(result, list) and not self._is_jq):
            return result, extra
        rule = "jq must give an object" if self._is_jq else "the script must return a table"
        raise EvaluationError(f"{rule}, not {quote(result)}")
