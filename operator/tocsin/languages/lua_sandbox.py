"""Lua, inside the script worker: the way from JSON to tables and back. lua_sandbox.lua is the scripts' library."""

import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from lupa import lua51

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import MAX_DEPTH, Json

MAX_INSTRUCTIONS = 10_000_000
_MAX_HEAP = 128 * 2**20
# An array that is mostly holes is a mistake, and filling them could take any amount of memory.
_MAX_HOLES = 1000
# Comments, strings and `...` are matched only to be passed over.
_CONCATENATION = re.compile(
    r"""(?:--)?\[(=*)\[.*?\]\1\]|--[^\r\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\.\.\.|(?P<dots>\.\.)""", re.DOTALL
)

_runtime = lua51.LuaRuntime(encoding=None, register_eval=False, register_builtins=False, max_memory=_MAX_HEAP)
_sandbox = _runtime.execute(Path(__file__).with_suffix(".lua").read_bytes(), MAX_INSTRUCTIONS)
_load, _run, _remember, _origin = (_sandbox[name] for name in (b"compile", b"run", b"remember", b"origin"))
_table = _runtime.table_from
_NULL = b"null"


def compile_script(text: str) -> Callable[[bytes], bytes]:
    if not text.strip():
        raise CompileError("the Lua script is empty")
    chunk = _compile(text)
    # See `joiner` in the library. It would come between a script's own __concat and its operand.
    if "__concat" not in text:
        chunk = _compile(_CONCATENATION.sub(lambda token: ".. __joiner .." if token["dots"] else token[0], text))

    def run(data: bytes) -> bytes:
        tables = _Tables()
        event = tables.from_json(msgspec.json.decode(data))
        outcome, result = _run(chunk, event, tables.null, int.from_bytes(os.urandom(3)))
        if outcome == b"exhausted":
            raise EvaluationError(f"the script was stopped after {MAX_INSTRUCTIONS:,} instructions")
        if outcome == b"ok":
            return msgspec.json.encode(tables.to_json(result), order="sorted")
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
    """One run's tables. It remembers what a table cannot say: that it is an array, or that a field was null."""

    def __init__(self) -> None:
        self._origins = _runtime.table()
        # In an array, nil would cut ipairs and # short.
        self.null = _remember(self._origins, _runtime.table(), _NULL)
        self._null_keys: list[list[str]] = []

    def from_json(self, value: Json) -> Any:
        kind = type(value)
        if kind is str:
            return value.encode()
        if kind is list:
            items = _table([self.null if item is None else self.from_json(item) for item in value])
            return _remember(self._origins, items, True)
        if kind is dict:
            fields = _table({key.encode(): self.from_json(item) for key, item in value.items()})
            if None in value.values():
                self._null_keys.append([key for key, item in value.items() if item is None])
                _remember(self._origins, fields, len(self._null_keys))
            return fields
        return float(value) if kind is int and value.bit_length() < 1024 else math.inf if kind is int else value

    def to_json(self, value: Any, depth: int = 0) -> Json:
        kind = type(value)
        if kind is bytes:
            return value.decode(errors="replace")
        if value is None or kind is bool or kind is int:
            return value
        if kind is float:
            if not math.isfinite(value):
                raise EvaluationError("the script's result holds NaN or infinity, which JSON does not have")
            return value
        if lua51.lua_type(value) != "table":
            raise EvaluationError(f"the script's result holds a {lua51.lua_type(value)}, which JSON does not have")
        origin = _origin(self._origins, value)
        if origin == _NULL:
            return None
        if depth > MAX_DEPTH:
            raise EvaluationError(f"the script's result holds itself, or is nested more than {MAX_DEPTH} levels deep")
        entries = [(key, self.to_json(item, depth + 1)) for key, item in value.items()]
        if any(type(key) is int and key == 1 for key, _ in entries) or origin is True:
            return _array(entries)
        return dict.fromkeys(self._null_keys[origin - 1] if origin else ()) | {_key(key): item for key, item in entries}


def _array(entries: list[tuple[Any, Json]]) -> list[Json]:
    if not all(type(key) is int and 0 < key <= len(entries) + _MAX_HOLES for key, _ in entries):
        raise EvaluationError("the script's result holds an array that also has other keys, which JSON does not allow")
    items = dict(entries)
    return [items.get(position + 1) for position in range(max(items, default=0))]


def _key(key: Any) -> str:
    if type(key) is bytes:
        return key.decode(errors="replace")
    if type(key) not in (int, float):
        raise EvaluationError("the script's result has a key that is neither a string nor a number")
    return str(key)
