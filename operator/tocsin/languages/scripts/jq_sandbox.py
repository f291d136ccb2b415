"""jq, inside the script worker."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import jq

from tocsin.core.errors import CompileError, EvaluationError

# jq drops a definition that nothing calls, so the undefined name in each fails only a program that uses it.
_REFUSED = ("env", "input", "inputs", "input_filename", "input_line_number", "modulemeta", "get_search_list")
_PRELUDE = "".join(f"def {name}: refused_{name}; " for name in _REFUSED)
# A program may give outputs without end.
_MOST_COUNTED = 1000
_REFUSAL = re.compile(r"(\$?)refused_(\w+)(?:/0)? is not defined")
_MODULES = re.compile(r"""(?:\s|#[^\n]*\n)*(import|include|module)\s*["{]""")
_COMPLAINT = re.compile(r"jq: error: (.*?)(?: at <top-level>, (line \d+).*)?$", re.MULTILINE)


def compile_script(text: str) -> Callable[[bytes], bytes]:
    if not text.strip() or "\0" in text:
        raise CompileError("the jq program is empty or holds a NUL character")
    if directive := _MODULES.match(text):
        raise CompileError(f"jq's {directive[1]} is not available: a program cannot read files")
    # Renaming changes nothing that matters to this check inside a string, and elsewhere makes $ENV undefined.
    _compile(_PRELUDE + re.sub(r"\$ENV\b", "$refused_ENV", text))
    return _Program(text)


class _Program:
    def __init__(self, text: str) -> None:
        # jq's own encoder keeps the digits of numbers that the program did not touch. The null ends an input's outputs.
        self._program = _compile(f"(({text}\n) | tojson), null")
        self._may_halt = "halt" in text

    def __call__(self, data: bytes) -> bytes:
        """Gives [the first output, how many more there are]."""
        try:
            outputs = iter(self._program.input_text(data.decode()))
            result: str | None = next(outputs, None)
        except ValueError as error:
            raise EvaluationError(f"jq: {error}") from None
        if result is None:
            raise EvaluationError("the jq program gave no output")
        extra = 0
        # What fails after the first output does not take that away.
        with suppress(ValueError):
            while extra < _MOST_COUNTED and next(outputs, None) is not None:
                extra += 1
        return f"[{result},{extra}]".encode()

    def in_series(self, batch: list[bytes]) -> Iterator[bytes]:
        """The same with one start of jq for all, up to the first that fails or has not exactly one output."""
        if self._may_halt:  # That leaves out the null.
            return
        with suppress(ValueError):
            outputs = iter(self._program.input_text(b"\n".join(batch).decode()))
            for result in outputs:
                if result is None or next(outputs, None) is not None:
                    return
                yield f"[{result},0]".encode()


def _compile(text: str) -> Any:
    try:
        return jq.compile(text)
    except ValueError as error:
        if refusal := _REFUSAL.search(str(error)):
            reason = "a program sees only the event, not the environment or files"
            raise CompileError(f"jq's {refusal[1]}{refusal[2]} is not available: {reason}") from None
        complaint = _COMPLAINT.search(str(error))
        raise CompileError(f"jq: {', at '.join(filter(None, complaint.groups())) if complaint else error}") from None
