"""Which functions a template may call, and what they may cost. gotpl counts calls, but not what one call builds."""

import asyncio
import copy
import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from gotpl import FunctionResult
from gotpl.funcs.sprig import text_func_map

from tocsin.languages.scripts.suspension import can_suspend, suspend
from tocsin.languages.templates.builtins import REPLACEMENTS
from tocsin.languages.templates.internals import INVALID, UNTYPED_NIL, go_functions
from tocsin.languages.templates.times import Time

Function = Callable[..., Any]

# In characters read or built by the functions of one rendering.
MAX_WORK = 32 * 1024 * 1024
_ITEM_WORK = 32
_SIZED = (str, list, dict)
_REGEX_WORK = 100  # A character; gotpl's linear-time matcher is written in Python.
# A search whose pattern and text multiply to more than this may take over 20 ms, so it runs beside the event loop.
_LONG_SEARCH = 5000
# Few, since each takes the interpreter from the event loop in turn.
_searchers = ThreadPoolExecutor(2, "template-search")
_TURN_SECONDS = 0.005

_KEY_MAKERS = (
    "bcrypt", "htpasswd", "derivePassword", "buildCustomCert", "genPrivateKey", "genCA", "genCAWithKey",
    "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
)  # fmt: skip
REFUSED = {
    **dict.fromkeys(("env", "expandenv"), "templates cannot read the environment"),
    "getHostByName": "templates cannot use the network",
    "call": "an event holds no functions",
    **dict.fromkeys(_KEY_MAKERS, "making keys and password hashes takes too long to do for an event"),
}
MUTATORS = frozenset({"set", "unset", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"})
# These give back an argument, or a part of one, so they build nothing.
_SELECTORS = frozenset(
    {"index", "get", "hasKey", "dig", "first", "last", "default", "coalesce", "ternary", "len", "not"}
)


class Meter:
    def __init__(self) -> None:
        self._left = MAX_WORK
        self._turn_ends = time.monotonic() + _TURN_SECONDS

    def give_way(self) -> None:
        if time.monotonic() > self._turn_ends and can_suspend():
            suspend(asyncio.sleep(0))
            self._turn_ends = time.monotonic() + _TURN_SECONDS

    def charge(self, work: int) -> None:
        self._left -= work if work > 0 else 0
        if self._left < 0:
            raise ValueError(f"the template handles more than {MAX_WORK // 2**20} MiB of data")

    def charge_for(self, value: object) -> None:
        """Shared parts count each time, as they would when printed. That also ends a cycle."""
        pending = [value]
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                self.charge(len(item))
            elif isinstance(item, dict | list | tuple):
                self.charge(len(item) * _ITEM_WORK)
                pending += item.values() if isinstance(item, dict) else item


METER: ContextVar[Meter | None] = ContextVar("template_meter", default=None)


def _steps(start: int, stop: int, step: int) -> int:
    return abs((stop - start) // (step or 1)) * _ITEM_WORK


def _sequence(*bounds: int) -> int:
    return (
        _steps(bounds[0] if len(bounds) > 1 else 1, bounds[-1], bounds[1] if len(bounds) == 3 else 1) if bounds else 0
    )


def _regex(_pattern: str, text: str, other: object = None) -> int:
    return (len(text) + 1) * (_REGEX_WORK + (len(other) if isinstance(other, str) else 0))


_ALL: dict[str, Function] = {**go_functions(), **text_func_map(), **REPLACEMENTS}
# For functions that can do far more than their arguments' size suggests: the work, charged before it is done.
_ESTIMATES: dict[str, Callable[..., int]] = {
    "repeat": lambda count, text: count * len(text),
    "replace": lambda old, new, text: text.count(old) * len(new),
    "join": lambda separator, items: len(separator) * (len(items) if isinstance(items, list) else 0),
    "wrapWith": lambda width, separator, text: len(separator) * (len(text) // max(width, 1) + text.count(" ")),
    "until": lambda count: _steps(0, count, 1),
    "untilStep": _steps,
    "seq": _sequence,
    **dict.fromkeys(("uniq", "mustUniq"), lambda items: len(items) ** 2 * 4),
    **dict.fromkeys(("indent", "nindent"), lambda spaces, text: spaces * (text.count("\n") + 1)),
    **{name: lambda count: count * _REGEX_WORK for name in _ALL if name.startswith("rand") and name != "randInt"},
    **{name: _regex for name in _ALL if name.startswith(("regex", "mustRegex")) and name != "regexQuoteMeta"},
}


def _search(function: Function, pattern: Any, text: Any, *more: object) -> object:
    if len(pattern) * len(text) <= _LONG_SEARCH or not can_suspend():
        return function(pattern, text, *more)
    # What is awaited must not fail, or the template would be abandoned and not told.
    search = asyncio.get_running_loop().run_in_executor(_searchers, function, pattern, text, *more)
    try:
        suspend(asyncio.wait([search]))
        return search.result()
    finally:
        search.cancel()


def _metered(name: str, function: Function) -> Function:
    estimate, builds = _ESTIMATES.get(name), name not in _SELECTORS
    nil = UNTYPED_NIL if name in ("print", "println") else None

    # gotpl checks the arguments against the signature that `wraps` keeps.
    @functools.wraps(function)
    def call(*given: object) -> object:
        arguments: list[object] = []
        size = 0
        for value in given:
            arguments.append(nil if value is None or value is INVALID or value is UNTYPED_NIL else value)
            if isinstance(value, _SIZED):
                size += len(value)
        meter = METER.get() or Meter()
        meter.give_way()
        if estimate is not None:
            meter.charge(estimate(*arguments))
        if builds and size:
            meter.charge(size)
        result = _search(function, *arguments) if estimate is _regex else function(*arguments)
        if type(result) is str:
            meter.charge(len(result) if builds else 0)
            return result
        if isinstance(result, FunctionResult):
            if result.error:
                raise result.error
            result = result.value
        if builds:
            meter.charge_for(result)
        return Time.of(result) if isinstance(result, datetime) else result

    return call


def _on_copies(function: Function) -> Function:
    return lambda *arguments: function(*copy.deepcopy(arguments))


FUNCTIONS = {name: _metered(name, function) for name, function in _ALL.items() if name not in REFUSED}
# For other languages, which hand over event data that must not change.
SPRIG = {
    name: _on_copies(FUNCTIONS[name]) if name in MUTATORS else FUNCTIONS[name]
    for name in text_func_map()
    if name not in REFUSED
}
