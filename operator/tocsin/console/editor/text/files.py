"""One Sensor among the documents of a file: the text that a draft starts from, and the file with a draft saved."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from tocsin.console.editor.text.rewriting import fingerprint, rewritten
from tocsin.console.editor.text.spans import spans_of
from tocsin.console.editor.text.writing import written
from tocsin.core.event import Json
from tocsin.languages.documents import read_document

_BORDER = re.compile(r"(^(?:---|\.\.\.)(?:[ \t].*)?(?:\r?\n|\Z)|\A\ufeff)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Written:
    before: str
    # The document, with \n for its line ends.
    document: str
    after: str
    line_end: str
    # Its number among the items, if the document is a List.
    item: int | None

    @property
    def is_verbatim(self) -> bool:
        """Whether the document can be a draft as it is. An alias could give a hidden value away."""
        return self.item is None and not _is_json(self.document) and not spans_of(self.document).has_alias

    @property
    def text(self) -> str:
        if self.is_verbatim:
            return self.document
        value = read_document(self.document).value
        return written(value if self.item is None else value["items"][self.item])

    def file_with(self, text: str, value: Json) -> str:
        """`value` is what the Sensor is to be, and `text` says so as nearly as is known."""
        whole = read_document(self.document).value
        if self.item is not None:
            value = whole | {"items": [value if n == self.item else each for n, each in enumerate(whole["items"])]}
        if _is_json(self.document):
            indent = re.search(r"\n([ \t]+)", self.document)
            new = json.dumps(value, indent=indent[1] if indent else None, ensure_ascii=False) + "\n"
        else:
            new = rewritten(text if self.is_verbatim and _is_yaml(text) else self.document, value)
        new = _without_borders(new)
        if fingerprint(read_document(new).value) != fingerprint(value):
            new = written(value)
        return self.before + new.replace("\n", self.line_end) + self.after


def find_sensor(file: str, namespace: str, name: str) -> Written | None:
    """The last one of that name, which is the one that counts."""
    pieces, found = _BORDER.split(file), None
    for index in (index for index in range(0, len(pieces), 2) if name in pieces[index]):
        with suppress(ValueError):
            document = pieces[index].replace("\r\n", "\n")
            value = read_document(document).value
            items = value.get("items") if isinstance(value, dict) and str(value.get("kind")).endswith("List") else None
            for item, each in enumerate(items) if isinstance(items, list) else [(None, value)]:
                if _is_sensor(each, namespace, name):
                    found = Written("".join(pieces[:index]), document, "".join(pieces[index + 1 :]), _ends(file), item)
    return found


def appended(file: str, text: str) -> str:
    border = "---\n" if file.strip("\ufeff \r\n") else ""
    ending = "\n" if border and not file.endswith("\n") else ""
    return file + (ending + border + _without_borders(text)).replace("\n", _ends(file))


def _without_borders(text: str) -> str:
    return _BORDER.sub("", text).removesuffix("\n") + "\n"


def _ends(file: str) -> str:
    return "\r\n" if "\r\n" in file else "\n"


def _is_sensor(value: Json, namespace: str, name: str) -> bool:
    metadata = value.get("metadata") if isinstance(value, dict) and value.get("kind") == "Sensor" else None
    return isinstance(metadata, dict) and (metadata.get("namespace") or "default", metadata.get("name")) == (
        namespace,
        name,
    )


def _is_json(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(json.loads(text), dict)
    return False


def _is_yaml(text: str) -> bool:
    with suppress(ValueError):
        return read_document(text).value is not None
    return False
