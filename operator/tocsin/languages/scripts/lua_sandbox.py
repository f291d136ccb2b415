"""Lua, inside the script worker. lua_sandbox.lua is the scripts' library, and lua_json.lua writes their results."""

import random
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec
from lupa import lua51

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import MAX_DEPTH, Json

MAX_INSTRUCTIONS = 10_000_000
_EXACT_BELOW = 2**53
_MAX_HEAP = 128 * 2**20
# Comments, strings and `...` are matched only to be passed over.
_CONCATENATION = re.compile(
    r"""(?:--)?\[(=*)\[.*?\]\1\]|--[^\r\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\.\.\.|(?P<dots>\.\.)""", re.DOTALL
)

_runtime = lua51.LuaRuntime(encoding=None, register_eval=False, register_builtins=False, max_memory=_MAX_HEAP)
_sandbox = _runtime.execute(Path(__file__).with_name("lua_sandbox.lua").read_bytes(), MAX_INSTRUCTIONS)
_to_json = _runtime.execute(Path(__file__).with_name("lua_json.lua").read_bytes(), MAX_DEPTH)
_load, _run, _table = _sandbox[b"compile"], _sandbox[b"run"], _runtime.table_from


def compile_script(text: str) -> Callable[[bytes], bytes]:
    if not text.strip():
        raise CompileError("the Lua script is empty")
    chunk = _compile(text)
    # See `joiner` in the library. It would come between a script's own __concat and its operand.
    if "__concat" not in text:
        chunk = _compile(_CONCATENATION.sub(lambda token: ".. __joiner .." if token["dots"] else token[0], text))

    def run(data: bytes) -> bytes:
        tables = _Tables()
        try:
            event = tables.from_json(msgspec.json.decode(data))
        except OverflowError:
            raise EvaluationError("the data holds a number that is too large for Lua") from None
        outcome, result = _run(chunk, event, tables.null, random.getrandbits(24))
        if outcome == b"exhausted":
            raise EvaluationError(f"the script was stopped after {MAX_INSTRUCTIONS:,} instructions")
        if outcome == b"ok":
            if isinstance(result, bool):
                return b"true" if result else b"false"
            written, result = _to_json(result, tables.origins, tables.null, tables.digits)
            if written:
                return str(result, errors="replace").encode()  # a script can cut a character in two
        if result == b"not enough memory":
            raise MemoryError
        raise EvaluationError(_message(result))

    return run


def _compile(text: str) -> Any:
    chunk = _load(text.encode())
    if isinstance(chunk, bytes):
        raise CompileError(_message(chunk))
    return chunk


def _message(error: bytes) -> str:
    return "Lua: " + re.sub(r"^script:(\d+):", r"line \1:", error[:500].decode(errors="replace"))


class _Tables:
    """One run's tables, and what a table cannot say: that it is an array, a null field, a long integer's digits."""

    def __init__(self) -> None:
        self.origins = _table()
        # In an array, nil would cut ipairs and # short.
        self.null = _table()
        self.digits: Any = None
        self._long_integers = 0

    def from_json(self, value: Json) -> Any:
        kind = type(value)
        if kind is str:
            return value.encode()
        if kind is list:
            met = self._long_integers
            items = _table([self.null if item is None else self.from_json(item) for item in value])
            if self._long_integers > met:
                self._keep_digits(items, enumerate(value, 1))
            self.origins[items] = True
            return items
        if kind is dict:
            met = self._long_integers
            fields = _table({key.encode(): self.from_json(item) for key, item in value.items()})
            if self._long_integers > met:
                self._keep_digits(fields, ((key.encode(), item) for key, item in value.items()))
            if None in value.values():
                self.origins[fields] = _table([key.encode() for key, item in value.items() if item is None])
            return fields
        if kind is int:
            self._long_integers += abs(value) >= _EXACT_BELOW
            return float(value)
        return value

    def _keep_digits(self, table: Any, entries: Iterable[tuple[int | bytes, Json]]) -> None:
        """By their place, and for a script that moves one, by the number that Lua has, unless two share that."""
        self.digits = _table() if self.digits is None else self.digits
        places = self.digits[table] = _table()
        for key, item in entries:
            if type(item) is int and abs(item) >= _EXACT_BELOW:
                digits = str(item).encode()
                places[key] = _table([float(item), digits])
                self.digits[float(item)] = digits if self.digits[float(item)] in (None, digits) else False
