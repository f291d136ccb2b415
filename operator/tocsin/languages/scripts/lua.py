"""Lua 5.1 scripts, for `transform.script` and `filters.script`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

from tocsin.core.event import Json
from tocsin.languages.evaluation.syntax import compiled_by
from tocsin.languages.scripts.process import ScriptProcess

_process = ScriptProcess("lua")


@lru_cache(maxsize=1024)
def compile_lua(text: str) -> Callable[[Json], Json]:
    """The callable gives what the script returns when its argument is the global `event`."""
    return _process.compile(text)


LuaText = Annotated[str, compiled_by(compile_lua)]
