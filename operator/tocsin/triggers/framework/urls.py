"""Parameters that write a URL: the manifest's text gives it its shape, and an event's text stays text."""

import re
import secrets
from collections.abc import Iterator
from typing import Self
from urllib.parse import quote, unquote

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Json
from tocsin.core.spec import Fault, FieldPath
from tocsin.languages.parameters import Parameter, value_text
from tocsin.languages.templates import render_pieces
from tocsin.net.urls import origin_of

# How an event's text is encoded depends on where in the URL it falls. Until that is known it stands between two fences,
# which no event can guess, after three flags: its way of escaping, whether it is appended, and whether it is encoded.
_FENCE = secrets.token_hex(16)
_SEGMENT, _PATH, _MIXED = "s", "p", "m"

_HAS_HOST = re.compile(r"[^/?#]*//[^/?#]")
_PAST_THE_HOST = re.compile(r"[^/?#]*//[^/?#]+[/?#]")
_NEEDS_NO_ESCAPE = re.compile(r"[-\w~][-\w.~]*", re.ASCII)
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
# Servers differ in what they take for a separator, and some drop what follows a semicolon.
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.?(?:$|[/\\;])")
_MOST_DECODINGS = 3


def url_faults(url: str, path: FieldPath) -> Iterator[Fault]:
    if origin_of(url) is None:
        yield Fault(path, "must be a URL that starts with http:// or https://")


class UrlParameter(Parameter):
    """A parameter whose dest is a URL. Apply it, then pass the URL through `finish_url`."""

    @classmethod
    def of(cls, parameter: Parameter) -> Self | Parameter:
        return parameter if parameter.src.url_escape == "none" else cls.model_construct(None, **dict(parameter))

    def rendered(self, template: str, subject: Json) -> str:
        # A template that escapes for itself is not escaped twice.
        encoded, url = "urlquery" in template, ""
        for origin, text in render_pieces(template, subject):
            if origin == "author":
                url += text
            elif origin == "mixed" and not url and self.operation != "append":
                url += f"{_FENCE}{_MIXED}--{_FENCE}"
            else:
                url += self._fenced(text, starts=not url, as_path=origin == "joined", encoded=encoded)
        return url

    def found(self, value: Json) -> str:
        return self._fenced(value_text(value), starts=True)

    def found_all(self, values: list[Json]) -> list[Json]:
        return list(map(self.found, values))

    def _fenced(self, text: str, *, starts: bool, as_path: bool = False, encoded: bool = False) -> str:
        appended = self.operation == "append"
        # Where it starts the URL, the manifest asks the event for an address.
        if not text or (starts and not appended):
            return text
        way = _PATH if as_path or self.src.url_escape == "path" else _SEGMENT
        return f"{_FENCE}{way}{'+' if appended else '-'}{'%' if encoded else '-'}{text}{_FENCE}"


def appends_plainly(url: str, words: list[str]) -> bool:
    """Whether each may be appended to the manifest's URL as it is, with no fence: `finish_url` would change nothing."""
    return bool(_PAST_THE_HOST.match(url)) and all(map(_NEEDS_NO_ESCAPE.fullmatch, words))


def finish_url(marked: str) -> str:
    """Encode the events' text, and refuse what encoding cannot make harmless."""
    url, *rest = marked.split(_FENCE)
    if len(rest) == 2 and _NEEDS_NO_ESCAPE.fullmatch(rest[0], 3) and _PAST_THE_HOST.match(url):
        return url + rest[0][3:] + rest[1]  # By far the commonest: one plain word, in the path or the query.
    written: list[tuple[int, int, str]] = []
    for fenced, following in zip(rest[::2], rest[1::2], strict=False):
        way, text = fenced[0], fenced[3:]
        if way == _MIXED:
            raise EvaluationError(
                "the template changes a whole URL in a way that hides which text is the event's: "
                "apply the function to the event's text alone, or set urlEscape: none"
            )
        is_in_host = not _PAST_THE_HOST.match(url) and not (way == _PATH and text[0] == "/" and _HAS_HOST.match(url))
        if is_in_host and fenced[1] == "+":
            raise EvaluationError("an event's text would be appended to the URL's host: end the URL with / first")
        if not _NEEDS_NO_ESCAPE.fullmatch(text):
            # A slash would cut off the rest of a host that the manifest has written.
            way = _SEGMENT if is_in_host else way
            text = _encoded(text, way, "%+" * (fenced[2] == "%") + ":" * (way == _SEGMENT))
            written.append((len(url), len(url) + len(text), way))
        url += text + following
    for start, end, way in written:
        _refuse_dot_segments(url, start, end, way)
    return url


def _encoded(text: str, way: str, safe: str) -> str:
    return _STRAY_PERCENT.sub("%25", quote(text, f"{safe}/%")) if way == _PATH else quote(text, safe)


def _refuse_dot_segments(url: str, start: int, end: int, way: str) -> None:
    """Looks at the whole segments that the text from `start` to `end` is part of."""
    path = re.split("[?#]", url, maxsplit=1)[0]
    if start >= len(path):
        return
    segments = unquote(path[path.rfind("/", 0, start) + 1 : end] + path[end:].partition("/")[0])
    if way == _PATH:
        for _ in range(_MOST_DECODINGS):
            segments = unquote(segments)
    if _DOT_SEGMENT.search(segments) if way == _PATH else segments in (".", ".."):
        raise EvaluationError("an event's text would make . or .. a segment of the URL's path")
