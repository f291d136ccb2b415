"""Where a URL leads: its server, what to ask that for, and the proxy on the way."""

import ipaddress
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from tocsin.net.auth import basic_authorization

_PARTS = re.compile(r"\s*([^/?#]*//[^/?#]*)([^#]*)")
_PLAIN_ORIGIN = re.compile(r"(https?)://([-a-z0-9]+(?:\.[-a-z0-9]+)*)(?::([1-9][0-9]{0,4}))?")
_USUAL_PORTS = {"http": 80, "https": 443}
_UNFIT_FOR_A_URL = re.compile(r"[^-\w.~!$&'()*+,;=:@/?%\[\]]|%(?![0-9A-Fa-f]{2})", re.ASCII)
_NO_PROXY_ENTRY = re.compile(r"\*?\.?\[?(.+?)\]?(?::(\d+))?")


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int
    # As in a Host header.
    authority: str
    # The URL's user and password, as an Authorization header, or "".
    login: str


def origin_of(url: str) -> Origin | None:
    """None unless it is an http:// or https:// URL."""
    parts = _PARTS.match(url)
    return _origin(parts[1]) if parts else None


@lru_cache(maxsize=64)
def split_url(url: str) -> tuple[Origin, str] | None:
    """The origin, and the path and query. Escapes stay as written: undoing one would break a signed URL."""
    if not (parts := _PARTS.match(url)) or not (origin := _origin(parts[1])):
        return None
    rest = _UNFIT_FOR_A_URL.sub(_escaped, parts[2])
    return origin, rest if rest.startswith("/") else f"/{rest}"


def split_urls(urls: Sequence[str]) -> tuple[Origin, list[str]] | None:
    """`split_url` of each, or None unless they have one origin."""
    if not (parts := _PARTS.match(urls[0])) or not (origin := _origin(parts[1])):
        return None
    root = f"{parts[1]}/"
    paths = [url[len(root) - 1 :] for url in urls if url.startswith(root)]
    if len(paths) == len(urls) and not _UNFIT_FOR_A_URL.search("".join(paths)):
        return origin, paths
    paths = [each[1] for each in map(split_url, urls) if each and each[0] == origin]
    return (origin, paths) if len(paths) == len(urls) else None


def _escaped(unfit: re.Match[str]) -> str:
    # A line break, such as YAML leaves at the end of a block, is no part of a URL.
    return "" if unfit[0] in "\t\r\n" else quote(unfit[0])


@lru_cache(maxsize=1024)
def _origin(text: str) -> Origin | None:
    """Most need nothing normalised, which spares a pod the megabyte that yarl takes."""
    if not (plain := _PLAIN_ORIGIN.fullmatch(text)):
        return _normalised_origin(text)
    scheme, host, port = plain[1], plain[2], int(plain[3] or _USUAL_PORTS[plain[1]])
    authority = host if port == _USUAL_PORTS[scheme] else f"{host}:{port}"
    return Origin(scheme, host, port, authority, "") if port < 65536 else None


def _normalised_origin(text: str) -> Origin | None:
    from yarl import URL

    with suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.raw_host and url.port:
            login = basic_authorization(url.user, url.password or "") if url.user else ""
            return Origin(url.scheme, url.raw_host, url.port, url.host_port_subcomponent or "", login)
    return None


def configured_proxies() -> Mapping[str, str]:
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return {}
    # It brings a whole HTTP client with it.
    from urllib.request import getproxies_environment

    return getproxies_environment()


def proxy_for(origin: Origin, proxies: Mapping[str, str]) -> str | None:
    """`proxies` is `configured_proxies()`, read as Go programs read it. Loopback is always direct."""
    proxy = proxies.get(origin.scheme)
    exempt = ("localhost", "127.0.0.0/8", "::1", *proxies.get("no", "").lower().replace(",", " ").split())
    if not proxy or any(_covers(entry, origin) for entry in exempt):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, origin: Origin) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(origin.host) in ipaddress.ip_network(entry, strict=False)
    parts = _NO_PROXY_ENTRY.fullmatch(entry)
    if entry == "*" or not parts:
        return entry == "*"
    return int(parts[2] or origin.port) == origin.port and f".{origin.host.rstrip('.')}".endswith(f".{parts[1]}")
