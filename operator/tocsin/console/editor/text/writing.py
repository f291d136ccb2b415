"""Values as YAML in the style of the examples, which kubectl and Tocsin's test files both read back the same."""

import re
import sys
from typing import Any

import yaml

from tocsin.core.event import Json

# Text that PyYAML would leave bare, and that Kubernetes' YAML reads as something else.
_AMBIGUOUS = re.compile(r"[yYnN]|[-+]?(0[xXoObB]\w+|[0-9_.]+([eE][-+]?[0-9_]+)?)")
_LONGEST_INLINE_LIST = 60


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: object) -> bool:
        return True

    def choose_scalar_style(self) -> Any:
        style = super().choose_scalar_style()
        return '"' if style == "'" and '"' not in getattr(self.event, "value", "") else style


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    style = None
    if _AMBIGUOUS.fullmatch(text) or not text.replace("\n", "").isprintable() or text.endswith("\n\n") or text == "\n":
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: _Dumper, items: list[Json]) -> yaml.Node:
    is_short = not any(isinstance(item, dict | list) for item in items) and len(str(items)) <= _LONGEST_INLINE_LIST
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_short)


class Inline(dict[str, Json]):
    """A map that is written on one line."""


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)
_Dumper.add_representer(Inline, lambda dumper, fields: dumper.represent_mapping("tag:yaml.org,2002:map", fields, True))


def written(value: Json) -> str:
    text: str = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    return text


def inline(name: str | int, value: Json) -> str:
    """A field, or with a number for its name an item, as it stands between braces or brackets."""
    if isinstance(name, int):
        return written(Inline(item=[value])).removeprefix("{item: [").removesuffix("]}\n")
    return written(Inline({name: value}))[1:-2]


def block(name: str | int, value: Json) -> str:
    """The same on lines of its own, with no indent and no last line end."""
    if isinstance(name, int):
        return written([value, {}]).removesuffix("\n- {}\n")
    return written({name: value}).removesuffix("\n")
