"""Endpoint paths, apart from the server so that validation need not load aiohttp.

As in Argo Events, {name} matches any text without a slash, and {name:pattern} matches an RE2 pattern.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

_ANY_SEGMENT = "[^/]+"
# A pattern may hold braces of its own, as in [0-9]{3}.
_VARIABLE = re.compile(r"\{([\w-]+)(?::((?:[^{}]|\{[^{}]*\})+))?\}")


@dataclass(frozen=True, slots=True)
class Endpoint:
    # Endpoints of one shape match the same requests.
    shape: str
    # Of those that match a request, the lowest takes it: the most fixed segments, and then the fewest bare names.
    rank: tuple[int, int]
    # The named parts of a path that matches, or else None.
    match: Callable[[str], dict[str, str] | None]


@lru_cache(maxsize=1024)
def compile_endpoint(path: str) -> Endpoint:
    parts = _VARIABLE.split(path)
    fixed, names, patterns = parts[::3], parts[1::3], [pattern or _ANY_SEGMENT for pattern in parts[2::3]]
    fixed_segments = sum("{" not in segment for segment in "{}".join(fixed).split("/"))
    shape = _VARIABLE.sub(lambda found: f"{{{found[2] or _ANY_SEGMENT}}}", path)
    match = _matcher(fixed, names, patterns) if names else lambda asked: {} if asked == path else None
    return Endpoint(shape, (-fixed_segments, patterns.count(_ANY_SEGMENT)), match)


def _matcher(fixed: list[str], names: list[str], patterns: list[str]) -> Callable[[str], dict[str, str] | None]:
    import re2

    options = re2.Options()
    options.log_errors = False
    groups = [f"(?P<part{index}>{pattern})" for index, pattern in enumerate(patterns)]
    try:
        whole = "".join(re2.escape(text) + group for text, group in zip(fixed, [*groups, ""], strict=True))
        program = re2.compile(whole.encode(), options)
    except re2.error:
        raise ValueError("what follows the colon in {name:pattern} is not an RE2 pattern") from None

    def match(path: str) -> dict[str, str] | None:
        if not (found := program.fullmatch(path.encode(errors="replace"))):
            return None
        return {name: found[b"part%d" % index].decode(errors="replace") for index, name in enumerate(names)}

    return match


def check_endpoint(text: str) -> str:
    path = "/" + text.removeprefix("/")
    if not text or re.search(r"[{}?#\s]", _VARIABLE.sub("", path)):
        raise ValueError(
            f"{text!r} is not an endpoint: write a path such as /push, /orders/{{id}} or /orders/{{id:[0-9]+}}"
        )
    compile_endpoint(path)
    return path
