"""GJSON's modifiers, but for `@dig`, which is a path itself. Each takes its argument and gives a function."""

from collections.abc import Callable
from dataclasses import dataclass

from tocsin.core.errors import CompileError
from tocsin.core.event import Json
from tocsin.languages.gjson.budget import charged, spend
from tocsin.languages.gjson.values import MISSING, LaidOut, as_json, as_text, as_truth, from_json

Modifier = Callable[[Json], Json]

_WIDEST_INDENT = 16


class _LaidOutObject(dict[str, Json], LaidOut):
    pass


class _LaidOutArray(list[Json], LaidOut):
    pass


@dataclass(frozen=True, slots=True)
class _Layout:
    indent: str
    prefix: str
    width: int
    sort_keys: bool

    def apply(self, value: Json) -> Json:
        if not isinstance(value, dict | list):
            return value
        laid_out = _LaidOutObject(value) if isinstance(value, dict) else _LaidOutArray(value)
        laid_out.text = self._text(value, self.prefix, len(self.prefix)) + "\n"
        return laid_out

    def _text(self, value: Json, margin: str, column: int) -> str:
        if not value or not isinstance(value, dict | list):
            return as_json(value)
        inner = margin + self.indent
        spend(len(inner) * len(value))
        if isinstance(value, list):
            line = _one_line(value)
            if line is not None and len(line.encode()) <= self.width - column:
                return line
            brackets, lines = "[]", [inner + self._text(item, inner, len(inner) + 1) for item in value]
        else:
            heads = {key: f"{inner}{as_json(key)}: " for key in (sorted(value) if self.sort_keys else value)}
            brackets, lines = "{}", [head + self._text(value[key], inner, len(head) + 1) for key, head in heads.items()]
        return brackets[0] + "\n" + ",\n".join(lines) + "\n" + margin + brackets[1]


def _one_line(value: Json) -> str | None:
    """None if there is an object in it: those always get lines of their own."""
    if not isinstance(value, list):
        return None if isinstance(value, dict) else as_json(value)
    items = [text for item in value if (text := _one_line(item)) is not None]
    return f"[{', '.join(items)}]" if len(items) == len(value) else None


def _options(argument: str) -> dict[str, Json]:
    options = from_json(argument or "{}")
    if not isinstance(options, dict):
        raise CompileError(f"a modifier's options are a JSON object, and {argument!r} is not")
    return options


def _pretty(argument: str) -> Modifier:
    options = _options(argument)
    indent, prefix = (
        "".join(character for character in as_text(options.get(name, default)) if character in " \t\r\n")
        for name, default in (("indent", "  "), ("prefix", ""))
    )
    width = options.get("width", 80)
    if not isinstance(width, int) or max(len(indent), len(prefix)) > _WIDEST_INDENT:
        raise CompileError(f"@pretty takes a whole width, and an indent and a prefix of up to {_WIDEST_INDENT} spaces")
    return _Layout(indent, prefix, width, bool(as_truth(options.get("sortKeys")))).apply


def _flatten(argument: str) -> Modifier:
    deep = as_truth(_options(argument).get("deep"))

    def flatten(value: Json) -> Json:
        if not isinstance(value, list):
            return value
        parts = ((flatten(item) if deep else item) if isinstance(item, list) else [item] for item in value)
        return [item for part in parts for item in part]

    return flatten


def _join(argument: str) -> Modifier:
    if as_truth(_options(argument).get("preserve")):
        raise CompileError("@join's preserve option is not supported: an object cannot hold a key twice")

    def join(value: Json) -> Json:
        if not isinstance(value, list):
            return value
        return {key: member for item in value if isinstance(item, dict) for key, member in item.items()}

    return join


def _ugly(value: Json) -> Json:
    return value.copy() if isinstance(value, _LaidOutObject | _LaidOutArray) else value


def _reverse(value: Json) -> Json:
    if isinstance(value, dict):
        return dict(reversed(value.items()))
    return value[::-1] if isinstance(value, list) else value


def _values(value: Json) -> Json:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else [] if value is MISSING else [value]


def _keys(value: Json) -> Json:
    return list(value) if isinstance(value, dict) else [None] * len(_values(value))


def _to_string(value: Json) -> Json:
    return as_json(value) if value is None or isinstance(value, str) else as_text(value)


def _group(value: Json) -> Json:
    if not isinstance(value, dict):
        return MISSING
    columns = {key: column for key, column in value.items() if isinstance(column, list)}
    rows: list[dict[str, Json]] = [{} for _ in range(max(map(len, columns.values()), default=0))]
    for key, column in columns.items():
        for row, item in zip(rows, column, strict=False):
            row[key] = item
    return rows


def _plain(modifier: Modifier) -> Callable[[str], Modifier]:
    return lambda _argument: modifier


MODIFIERS: dict[str, Callable[[str], Modifier]] = {
    "this": _plain(lambda value: value),
    "valid": _plain(lambda value: value),
    "pretty": _pretty,
    "ugly": _plain(_ugly),
    "reverse": _plain(_reverse),
    "flatten": _flatten,
    "join": _join,
    "keys": _plain(_keys),
    "values": _plain(_values),
    "tostr": _plain(charged(_to_string)),
    "fromstr": _plain(lambda value: from_json(as_text(value))),
    "group": _plain(charged(_group)),
}
