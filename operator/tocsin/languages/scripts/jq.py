"""jq programs, for `transform.jq`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

from tocsin.core.event import Json
from tocsin.languages.evaluation.syntax import compiled_by
from tocsin.languages.scripts.process import ScriptProcess

_process = ScriptProcess("jq")


@lru_cache(maxsize=1024)
def _compile(text: str) -> Callable[[Json], Json]:
    return _process.compile(text, wrapped=True)


def compile_jq_counting(text: str, saw_extra_outputs: Callable[[int], None]) -> Callable[[Json], Json]:
    """The callable gives the program's first output, and tells of any others."""
    program = _compile(text)

    def run(data: Json) -> Json:
        first, extra = program(data)
        if extra:
            saw_extra_outputs(extra)
        return first

    return run


def compile_jq(text: str) -> Callable[[Json], Json]:
    return compile_jq_counting(text, lambda _: None)


JqText = Annotated[str, compiled_by(compile_jq)]
