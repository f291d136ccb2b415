"""RE2 itself. The script worker loads this too, for searches that might take too long to risk anywhere else."""

from collections.abc import Callable
from typing import Any

import msgspec
import re2

from tocsin.core.errors import CompileError


def compile_re2(text: str) -> Any:
    """For bytes, on which the wrapper skips its costly mapping of offsets to characters."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(text.encode(errors="replace"), options)
    except re2.error as error:
        raise CompileError(f"not an RE2 pattern: {error.args[0].decode(errors='replace')[:200]}") from None


def compile_script(text: str) -> Callable[[bytes], bytes]:
    search = compile_re2(text).search
    return lambda data: b"true" if search(msgspec.json.decode(data).encode()) else b"false"
