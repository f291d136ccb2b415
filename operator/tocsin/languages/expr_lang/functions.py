"""expr-lang's built-in functions, and those that Argo Events adds to them."""

import json
import math
import operator
import re
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial, reduce
from typing import Any

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.times import parse_time, to_datetime
from tocsin.languages.cel.functions import time_zone, to_duration
from tocsin.languages.cel.values import as_number, bounded, to_json
from tocsin.languages.evaluation import closures
from tocsin.languages.evaluation.closures import (
    NUMBERS,
    Function,
    anything,
    expect,
    go_text,
    kind_of,
    rounding,
    spend,
    truth,
)
from tocsin.languages.expr_lang.values import OPERATORS, equal, fetch, whole

_TYPE_NAMES = {"null": "nil", "double": "float", "list": "array", "timestamp": "time.Time", "duration": "time.Duration"}
_PATH_STEP = re.compile(
    r"""(?P<deep>\.\.)?(?:\.?(?P<name>[\w-]+)|\.?(?P<all>\*|\[\*\])"""
    r"""|\.?\[(?:'(?P<single>[^']*)'|"(?P<double>[^"]*)"|(?P<index>-?[0-9]{1,9})"""
    r"""|(?P<start>-?[0-9]{1,9})?:(?P<end>-?[0-9]{1,9})?)\])"""
)

_text, _list, _map = expect("string"), expect("list"), expect("map")
_time, _duration = expect("timestamp"), expect("duration")


def _number(value: Any) -> Any:
    if type(value) not in NUMBERS:
        raise TypeError
    return value


def _convert(to: Callable[[Any], Any]) -> Function:
    def run(value: Any) -> Any:
        number = as_number(value) if type(value) is str else _number(value)
        if number is None or (to is int and type(value) is str and type(number) is float):
            raise ValueError(f"cannot convert {value[:40]!r}")
        return bounded(to(number))

    return Function(run, (anything,))


def _flatten(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        spend(1)
        yield from _flatten(item) if type(item) is list else (item,)


def _over_numbers(summarise: Callable[[list[Any]], Any]) -> Function:
    return Function(lambda *values: summarise([_number(item) for item in _flatten(values)]), (anything,), variadic=True)


def _median(numbers: list[Any]) -> Any:
    ordered = sorted(numbers) or [0]
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _repeat(text: str, count: int) -> str:
    if count < 0:
        raise ValueError("the count is negative")
    spend(len(text) * count // closures.CHARACTERS_PER_STEP)
    return text * count


def _split_after(text: str, separator: str, limit: int = -1) -> list[str]:
    parts = closures.split(text, separator, limit)
    return [part + separator for part in parts[:-1]] + parts[-1:]


def _get(container: Any, key: Any) -> Any:
    try:
        return fetch(container, key)
    except EvaluationError:
        return None


def _unique(items: list[Any]) -> list[Any]:
    kept: list[Any] = []
    for item in items:
        if not closures.among(equal, item, kept):
            kept.append(item)
    return kept


def _sort_by(items: list[Any], keys: Iterable[Any], order: Any = "asc") -> list[Any]:
    if order not in ("asc", "desc"):
        raise EvaluationError('the order of a sort is "asc" or "desc"')
    pairs = list(zip(keys, items, strict=True))
    for key, _ in pairs:
        OPERATORS["<"](key, pairs[0][0])  # refuses keys that have no order among them
    return [item for _, item in sorted(pairs, key=operator.itemgetter(0), reverse=order == "desc")]


def _group_by(items: list[Any], keys: Iterable[Any]) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for key, item in zip(keys, items, strict=True):
        groups.setdefault(key, []).append(item)
    return groups


def _hits(results: Iterable[Any]) -> Iterator[int]:
    return (position for position, result in enumerate(results) if truth("a loop's test", result))


def _last(values: Iterable[Any]) -> Any:
    return next(iter(deque(values, maxlen=1)), None)


def _encode(value: Any, indent: int | None = None) -> str:
    separators = (",", ": " if indent else ":")
    return json.dumps(to_json(value), indent=indent, separators=separators, sort_keys=True, ensure_ascii=False)


def _decode(text: str) -> Any:
    spend(len(text) // 4)
    return json.loads(text)


def _children(value: Any) -> list[Any]:
    closures.spend_on(value)
    return list(value.values()) if type(value) is dict else value if type(value) is list else []


def _descendants(value: Any) -> list[Any]:
    found = [value]
    for item in found:
        found.extend(_children(item))
    return found


def _path_step(step: re.Match[str], value: Any) -> list[Any]:
    spend(1)
    name = step["name"] or step["single"] or step["double"]
    if name is not None:
        return [value[name]] if type(value) is dict and name in value else []
    if step["all"]:
        return _children(value)
    if type(value) is not list:
        return []
    if step["index"]:
        return value[int(step["index"]) :][:1] if int(step["index"]) >= -len(value) else []
    return _children(value)[int(step["start"] or 0) : int(step["end"] or len(value))]


@lru_cache(maxsize=256)
def compile_jsonpath(path: str) -> Callable[[Any], Any]:
    """A path that can match only once gives that value, and any other a list."""
    steps = list(_PATH_STEP.finditer(path))
    if "$" + "".join(step[0] for step in steps) != path:
        raise CompileError(
            f"the JSONPath {path[:80]!r} is not supported: after $, use .name, ['name'], [0], [1:3], * and .. "
            "(filter() does the work of [?()])"
        )
    single = not any(step["deep"] or step["all"] or step.lastgroup in (None, "start", "end") for step in steps)

    def find(document: Any) -> Any:
        found = [document]
        for step in steps:
            if step["deep"]:
                found = [inner for value in found for inner in _descendants(value)]
            found = [match for value in found for match in _path_step(step, value)]
        if single and not found:
            raise ValueError(f"nothing is at {path[:80]}")
        return found[0] if single else found

    return find


# Each takes the items, and the results of the loop's expression, which are computed as they are asked for.
LOOPS: dict[str, Callable[..., Any]] = {
    "all": lambda _, results: all(truth("all()", result) for result in results),
    "any": lambda _, results: next(_hits(results), None) is not None,
    "none": lambda _, results: next(_hits(results), None) is None,
    "one": lambda _, results: len(list(_hits(results))) == 1,
    "count": lambda _, results: len(list(_hits(results))),
    "map": lambda _, results: list(results),
    "sum": lambda _, results: reduce(OPERATORS["+"], results, 0),
    "filter": lambda items, results: [items[position] for position in _hits(results)],
    "find": lambda items, results: next((items[position] for position in _hits(results)), None),
    "findIndex": lambda _, results: next(_hits(results), None),
    "findLast": lambda items, results: _last(items[position] for position in _hits(results)),
    "findLastIndex": lambda _, results: _last(_hits(results)),
    "reduce": lambda _, results: _last(results),
    "groupBy": _group_by,
    "sortBy": _sort_by,
}

FUNCTIONS = {
    "len": Function(len, (anything,), charged=False),
    "type": Function(lambda value: _TYPE_NAMES.get(kind_of(value), kind_of(value)), (anything,)),
    "int": _convert(int),
    "asInt": _convert(int),
    "float": _convert(float),
    "asFloat": _convert(float),
    "string": Function(go_text, (anything,)),
    "abs": Function(abs, (_number,)),
    "ceil": Function(rounding(math.ceil), (_number,)),
    "floor": Function(rounding(math.floor), (_number,)),
    "round": Function(rounding(closures.half_away_from_zero), (_number,)),
    "max": _over_numbers(partial(max, default=None)),
    "min": _over_numbers(partial(min, default=None)),
    "mean": _over_numbers(lambda numbers: sum(numbers) / (len(numbers) or 1)),
    "median": _over_numbers(_median),
    "sum": Function(lambda items: LOOPS["sum"](items, items), (_list,)),
    "count": Function(lambda items: LOOPS["count"](items, items), (_list,)),
    "trim": Function(lambda text, cut=None: text.strip(cut and "".join(set(cut))), (_text, _text), optional=1),
    "trimPrefix": Function(lambda text, prefix=" ": text.removeprefix(prefix), (_text, _text), optional=1),
    "trimSuffix": Function(lambda text, suffix=" ": text.removesuffix(suffix), (_text, _text), optional=1),
    "upper": Function(str.upper, (_text,)),
    "lower": Function(str.lower, (_text,)),
    "split": Function(closures.split, (_text, _text, whole), optional=1),
    "splitAfter": Function(_split_after, (_text, _text, whole), optional=1),
    "replace": Function(closures.replace, (_text, _text, _text, whole), optional=1),
    "repeat": Function(_repeat, (_text, whole)),
    "join": Function(closures.join, (_list, _text), optional=1),
    "indexOf": Function(str.find, (_text, _text)),
    "lastIndexOf": Function(closures.last_index, (_text, _text)),
    "hasPrefix": Function(str.startswith, (_text, _text)),
    "hasSuffix": Function(str.endswith, (_text, _text)),
    "toJSON": Function(partial(_encode, indent=2), (anything,)),
    "toJson": Function(_encode, (anything,)),
    "fromJSON": Function(_decode, (_text,)),
    "jsonpath": Function(lambda text, path: compile_jsonpath(path)(_decode(text)), (_text, _text)),
    "toBase64": Function(lambda text: b64encode(text.encode()).decode(), (_text,)),
    "fromBase64": Function(lambda text: b64decode(text, validate=True).decode(errors="replace"), (_text,)),
    "first": Function(lambda items: _get(items, 0), (anything,), charged=False),
    "last": Function(lambda items: _get(items, -1), (anything,), charged=False),
    "get": Function(_get, (anything, anything), charged=False),
    "take": Function(lambda items, count: items[: max(count, 0)], (_list, whole)),
    "reverse": Function(lambda items: items[::-1], (_list,)),
    "concat": Function(lambda *lists: [item for items in lists for item in items], (_list,), variadic=True),
    "flatten": Function(lambda items: list(_flatten(items)), (_list,)),
    "uniq": Function(_unique, (_list,)),
    "sort": Function(lambda items, order="asc": _sort_by(items, items, order), (_list, _text), optional=1),
    "keys": Function(list, (_map,)),
    "values": Function(_children, (_map,)),
    "toPairs": Function(lambda entries: [list(pair) for pair in entries.items()], (_map,)),
    "fromPairs": Function(lambda pairs: dict(map(_list, pairs)), (_list,)),
    "bitand": Function(operator.and_, (whole, whole)),
    "bitor": Function(operator.or_, (whole, whole)),
    "bitxor": Function(operator.xor, (whole, whole)),
    "bitnand": Function(lambda left, right: left & ~right, (whole, whole)),
    "bitnot": Function(operator.invert, (whole,)),
    "bitshl": Function(closures.shift_left, (whole, whole)),
    "bitshr": Function(operator.rshift, (whole, whole)),
    "bitushr": Function(closures.shift_right_unsigned, (whole, whole)),
    "now": Function(partial(datetime.now, UTC), ()),
    "duration": Function(to_duration, (_text,)),
    "date": Function(
        lambda text: to_datetime(parse_time(text[:80] if ":" in text else f"{text[:80]} 00:00:00")), (_text,)
    ),
    "timezone": Function(time_zone, (_text,)),
}

METHODS = {
    **{
        name: Function(operator.attrgetter(name.lower()), (_time,))
        for name in ("Year", "Month", "Day", "Hour", "Minute", "Second")
    },
    "Weekday": Function(lambda moment: moment.isoweekday() % 7, (_time,)),
    "YearDay": Function(lambda moment: moment.timetuple().tm_yday, (_time,)),
    "Unix": Function(lambda moment: math.floor(moment.timestamp()), (_time,)),
    "UnixMilli": Function(lambda moment: (moment - to_datetime(0)) // timedelta(milliseconds=1), (_time,)),
    "UTC": Function(lambda moment: moment.astimezone(UTC), (_time,)),
    "In": Function(datetime.astimezone, (_time, expect("type"))),
    "Before": Function(operator.lt, (_time, _time)),
    "After": Function(operator.gt, (_time, _time)),
    "Equal": Function(operator.eq, (_time, _time)),
    "Add": Function(operator.add, (_time, _duration)),
    "Sub": Function(operator.sub, (_time, _time)),
    "Hours": Function(lambda length: length / timedelta(hours=1), (_duration,)),
    "Minutes": Function(lambda length: length / timedelta(minutes=1), (_duration,)),
    "Seconds": Function(timedelta.total_seconds, (_duration,)),
}
