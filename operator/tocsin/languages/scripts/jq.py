"""jq programs, for `transform.jq`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

from tocsin.core.event import Json
from tocsin.languages.evaluation.syntax import compiled_by
from tocsin.languages.scripts.process import ScriptProcess

_process = ScriptProcess("jq")


@lru_cache(maxsize=1024)
def compile_jq(text: str) -> Callable[[Json], Json]:
    """The callable gives the program's first output."""
    return _process.compile(text)


JqText = Annotated[str, compiled_by(compile_jq)]
