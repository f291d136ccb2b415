"""Endpoint paths, apart from the server so that validation need not load aiohttp."""

import re

_WILDCARD = re.compile(r"(?<=/)\{[\w-]+\}(?=/|$)")


def path_shape(path: str) -> str:
    """The path with each {name} segment as {}. Paths of one shape match the same requests."""
    return _WILDCARD.sub("{}", path)


def check_endpoint(text: str) -> str:
    path = "/" + text.removeprefix("/")
    if not text or re.search(r"[{}?#\s]", _WILDCARD.sub("", path)):
        raise ValueError(
            f"{text!r} is not an endpoint: write a path such as /push, or /orders/{{id}} for any one segment"
        )
    return path
