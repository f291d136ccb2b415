"""Parameters that write a URL: the manifest's text gives it its shape, and an event's text stays text."""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Firing
from tocsin.core.spec import Fault, FieldPath
from tocsin.languages.parameters import Parameter, resolve_text

# Goes round the punctuation that a template spells out, to tell it from what its actions print. No event can guess it.
_FENCE = secrets.token_hex(16)
_ACTION_OR_PUNCTUATION = re.compile(r"(\{\{.*?\}\})|[:/?#\[\]@!$&'()*+,;=%]+", re.DOTALL)
# Stands in front of an event's escaped text until the whole URL is known.
_APPENDED, _WRITTEN = f"<{_FENCE}+>", f"<{_FENCE}=>"
_PAST_THE_HOST = re.compile(r"[^/?#]*//[^/?#]+[/?#]")


def url_faults(url: str, path: FieldPath) -> Iterator[Fault]:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    yield Fault(path, "must be a URL that starts with http:// or https://")


class UrlParameter:
    """Wraps a parameter whose dest is a URL. Apply what `escaped` gives, then pass the URL through `finish_url`."""

    def __init__(self, parameter: Parameter) -> None:
        self._parameter = parameter
        self._document = parameter.model_dump(mode="json", exclude_unset=True)
        source = dict(self._document["src"])
        templates = [name for name in ("dataTemplate", "contextTemplate") if source.get(name)]
        # A template that escapes for itself is not escaped twice.
        self._safe = ":%+" if any("urlquery" in source[name] for name in templates) else ":"
        for name in templates:
            source[name] = _ACTION_OR_PUNCTUATION.sub(
                lambda match: match[1] or _FENCE + match[0] + _FENCE, source[name]
            )
        self._fenced = Parameter.model_validate(self._document | {"src": source})

    def escaped(self, firing: Firing) -> Parameter:
        source = self._parameter.src
        text = resolve_text(self._fenced, firing)
        if not text or text == source.value:
            return self._parameter
        appending = self._parameter.operation == "append"
        pieces = text.split(_FENCE)
        # Unless it is appended, the first piece starts the URL: there the manifest asks the event for an address.
        for index in range(0 if appending else 2, len(pieces), 2):
            if pieces[index]:
                pieces[index] = (_APPENDED if appending else _WRITTEN) + quote(pieces[index], safe=self._safe)
        fixed = {"dependencyName": source.dependency_name, "value": "".join(pieces)}
        return Parameter.model_validate(self._document | {"src": fixed})


def finish_url(url: str) -> str:
    """Refuse what escaping cannot make harmless."""
    before, appended, _ = url.partition(_APPENDED)
    if appended and not _PAST_THE_HOST.match(before):
        raise EvaluationError("an event's text would be appended to the URL's host: end the URL with / first")
    for segment in re.split("[?#]", url, maxsplit=1)[0].split("/"):
        if _FENCE in segment and unquote(_unmarked(segment)) in (".", ".."):
            raise EvaluationError("an event's text would make . or .. a segment of the URL's path")
    return _unmarked(url)


def _unmarked(text: str) -> str:
    return text.replace(_APPENDED, "").replace(_WRITTEN, "")
