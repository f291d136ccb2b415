"""Lua 5.1 scripts, for `transform.script` and `filters.script`."""

from functools import lru_cache

from tocsin.languages.scripts.script import Script


def lua_script(text: str) -> Script:
    """It gives what the script returns when its argument is the global `event`."""
    return Script("lua", text)


@lru_cache(maxsize=1024)
def compile_lua(text: str) -> Script:
    """Raises CompileError."""
    script = lua_script(text)
    script.check()
    return script
