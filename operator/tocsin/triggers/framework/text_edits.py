"""Most parameters write text into a field that takes any text. Those are compiled to edit an action directly."""

import re
from collections.abc import Sequence
from operator import add

from tocsin.core.event import Firing, Json
from tocsin.languages.parameters import Parameter, compile_column, compile_items, value_text, value_texts
from tocsin.triggers.framework.base import Action, Columns
from tocsin.triggers.framework.urls import UrlParameter, appends_plainly, finish_url

_FIELD_AND_KEY = re.compile(r"(\w+)(?:\.([A-Za-z][-\w]*))?")


class NotText(Exception):
    """A parameter's value has to be validated."""


class TextEdits:
    """One list of parameters, whose dests start with `prefix`. Raises NotText."""

    def __init__(self, action: Action, parameters: Sequence[Parameter], prefix: str) -> None:
        places = {item.dest: _place(action, item, prefix) for item in parameters}
        self.attributes = {name for name, _ in places.values()}
        urls = {prefix + url for url in action.url_fields} & places.keys()
        items = [UrlParameter.of(item) if item.dest in urls else item for item in parameters]
        self._resolve = compile_items(items)
        self._places = {id(item): (*places[item.dest], item.operation) for item in items}
        self._urls = [places[url][0] for url in urls]
        self._action = action
        self._columns = [(*self._places[id(item)], compile_column(item)) for item in items]
        # For an item that appends to a URL what a path finds: its values without their fences.
        self._words = [
            compile_column(given) if item is not given and _appends_what_it_finds(given) else None
            for given, item in zip(parameters, items, strict=True)
        ]

    def apply(self, fields: dict[str, Json], firing: Firing) -> None:
        """`fields` are an action's attributes."""
        for item, value in self._resolve(firing):
            name, key, operation = self._places[id(item)]
            holder, text = fields, value_text(value)
            if key is not None:
                holder = fields[name] = fields[name].copy()
                name = key
            if operation == "append":
                text = holder.get(name, "") + text
            elif operation == "prepend":
                text += holder.get(name, "")
            holder[name] = text
        for name in self._urls:
            fields[name] = finish_url(fields[name])

    def apply_all(self, columns: Columns, firings: Sequence[Firing]) -> bool:
        """As `apply` would for each firing. False if one lacks an event."""
        is_fenced = False
        for (name, key, operation, column), words in zip(self._columns, self._words, strict=True):
            field = getattr(self._action, name)
            start = field if key is None else field.get(key, "")
            before = columns.get((name, key)) or [start] * len(firings)
            is_first_word = words and (name, key) not in columns
            if not (is_first_word and words and appends_plainly(start, texts := value_texts(words(firings) or [""]))):
                if (values := column(firings)) is None:
                    return False
                texts, is_fenced = value_texts(values), is_fenced or name in self._urls
            if operation in ("append", "prepend"):
                texts = list(map(add, before, texts) if operation == "append" else map(add, texts, before))
            columns[name, key] = texts
        for name in self._urls if is_fenced else ():
            columns[name, None] = list(map(finish_url, columns[name, None]))
        return True


def _appends_what_it_finds(item: Parameter) -> bool:
    return item.operation == "append" and not (item.src.data_template or item.src.context_template)


def _place(action: Action, item: Parameter, prefix: str) -> tuple[str, str | None]:
    """The attribute that it writes, and the key if that is a map."""
    dest = _FIELD_AND_KEY.fullmatch(item.dest, len(prefix)) if item.dest.startswith(prefix) else None
    for name, field in type(action).model_fields.items():
        if dest and dest[1] == (field.alias or name) and not item.src.use_raw_data:
            takes_any_text = field.annotation == (dict[str, str] if dest[2] else str) and not field.metadata
            # A parameter appends to what the manifest says, never to a default.
            if takes_any_text and (name in action.model_fields_set or not field.default):
                return name, dest[2]
    raise NotText
