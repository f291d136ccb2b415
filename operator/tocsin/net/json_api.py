"""A service's JSON API, as hook registration uses it: bounded calls and listings, and errors that are safe to show."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from urllib.parse import urlencode

import msgspec

from tocsin.core.event import Json
from tocsin.core.json_text import read_json
from tocsin.net.client import HttpClient, HttpError, Reply

_CALL_SECONDS = 30
_MAX_REPLY_BYTES = 16 << 20
_MAX_PAGES = 1000
# Gerrit starts its JSON with this, so that no web page can run it as a script.
_GERRIT_GUARD = b")]}'"
_UNSTATED_WAIT = 60
_LONGEST_WAIT = 3600
_HINTS = {
    401: "the credentials are refused",
    403: "the credentials lack a permission, or a rate limit is reached",
    404: "it does not exist, or the credentials may not see it",
    429: "a rate limit is reached",
}

# Given a reply's body and headers: its items, and the query of the next page or "".
Pager = Callable[[Json, Mapping[str, str]], tuple[list[Json], str]]


class ApiError(HttpError):
    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


@dataclass(frozen=True, slots=True)
class JsonApi:
    client: HttpClient
    base_url: str
    headers: Mapping[str, str]
    # Requests are forms, and only replies are JSON.
    sends_forms: bool = False

    async def call(self, method: str, path: str, body: Json = None) -> Json:
        return (await self._exchange(method, path, body))[0]

    async def listing(self, path: str, query: str, pager: Pager) -> list[Json]:
        """Only the query of a next page's address is used, so the credentials go nowhere else."""
        items = []
        for _ in range(_MAX_PAGES):
            page, query = pager(*await self._exchange("GET", f"{path}?{query}", None))
            items += page
            if not query:
                return items
        raise ApiError(f"GET {path} has more than {_MAX_PAGES} pages")

    async def _exchange(self, method: str, path: str, body: Json) -> tuple[Json, Mapping[str, str]]:
        headers, content = {"Accept": "application/json", **self.headers}, None
        if body is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded" if self.sends_forms else "application/json"
            content = urlencode(body, doseq=True).encode() if self.sends_forms else msgspec.json.encode(body)
        request = f"{method} {path.partition('?')[0]}"
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                reply = await self.client.send(method, self.base_url + path, headers, content, read=_MAX_REPLY_BYTES)
        except TimeoutError:
            raise ApiError(f"{request} got no answer in {_CALL_SECONDS} s") from None
        if not reply.ok:
            # The reply's text is left out: services quote the request in it, secrets included.
            hint = f": {_HINTS[reply.status]}" if reply.status in _HINTS else ""
            raise ApiError(f"{request} got HTTP {reply.status}{hint}", reply.status, _wait_asked(reply))
        try:
            return read_json(reply.body.removeprefix(_GERRIT_GUARD) or b"null"), reply.headers
        except (ValueError, RecursionError):
            raise ApiError(f"{request} got a reply that is not JSON: check the base URL") from None


def _wait_asked(reply: Reply) -> float:
    """In seconds. GitHub says when its rate limit is reset, and asks for a minute where it says nothing."""
    if reply.retry_after or reply.status not in (403, 429):
        return reply.retry_after
    if reply.headers.get("X-RateLimit-Remaining") == "0":
        with suppress(KeyError, ValueError, OverflowError):
            # By the server's clock, since ours may differ.
            now = parsedate_to_datetime(date).timestamp() if (date := reply.headers.get("Date")) else time.time()
            return min(max(int(reply.headers["X-RateLimit-Reset"]) - now, 0) + 1, _LONGEST_WAIT)
        return _UNSTATED_WAIT
    return _UNSTATED_WAIT if reply.status == 429 or b"secondary rate limit" in reply.body else 0
