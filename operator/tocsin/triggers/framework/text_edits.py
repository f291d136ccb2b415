"""Most parameters write text into a field that takes any text. Those are compiled to edit an action directly."""

import re
from collections.abc import Sequence

from tocsin.core.event import Firing, Json
from tocsin.languages.parameters import Parameter, compile_items, value_text
from tocsin.triggers.framework.base import Action
from tocsin.triggers.framework.urls import UrlParameter, finish_url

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
