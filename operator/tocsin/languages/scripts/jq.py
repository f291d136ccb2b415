"""jq programs, for `transform.jq`."""

from collections.abc import Callable
from functools import lru_cache

from tocsin.core.event import Json
from tocsin.languages.scripts.script import Script


def jq_script(text: str) -> Script:
    """It gives the program's first output, and how many more there were."""
    return Script("jq", text, wrapped=True)


@lru_cache(maxsize=1024)
def compile_jq(text: str) -> Callable[[Json], Json]:
    """Raises CompileError. The callable gives the program's first output."""
    script = jq_script(text)
    script.check()
    return lambda data: script(data)[0]
