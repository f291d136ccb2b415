"""The `http` source: asks an API, and emits each item of its answer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import urljoin

from pydantic import BeforeValidator, Field

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Json
from tocsin.core.spec import Fault
from tocsin.languages.cel import cel_text, compile_cel
from tocsin.languages.scripts.suspension import suspendable
from tocsin.net.urls import origin_of
from tocsin.sources.polling.base import Answer, Item, PollFailed
from tocsin.sources.polling.endpoint import EndpointSource
from tocsin.sources.polling.memory import digest

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient

_NAMES = frozenset({"status", "headers", "body"})
_LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"[^"]*")*)')
_RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]*))', re.IGNORECASE)
_NOT_MODIFIED = 304


def _upper(value: object) -> object:
    return value.upper() if isinstance(value, str) else value


class HttpPollSource(EndpointSource):
    """Asks an HTTP API, and emits status, headers and body for each item of its answer."""

    place_name = "etag"

    method: Annotated[Literal["GET", "HEAD", "POST"], BeforeValidator(_upper, json_schema_input_type=str)] = Field(
        "GET", description="GET, HEAD or POST."
    )
    body: str = Field("", description="The body of a POST. Give its Content-Type in headers.")
    items: Annotated[str, cel_text(*_NAMES)] | None = Field(
        None, description="CEL over status, headers and body that gives a list. Without it, a reply is one item."
    )
    max_pages: int = Field(10, ge=1, le=1000, description="How many pages of Link: rel=next one poll reads.")

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.body and self.method != "POST":
            yield Fault(("body",), "only a POST has a body: set method: POST")

    async def ask(self, client: HttpClient, headers: dict[str, str], place: Json) -> Answer:
        # An ETag says nothing of what an edited entry would make of the same reply.
        request = digest(self.model_dump_json(include={"url", "method", "body", "headers", "items", "id"}).encode())
        known = {"If-None-Match": place["value"]} if place and place.get("request") == request else {}
        body = self.body.encode() if self.method == "POST" else None
        url, room = self.url, self.max_bytes
        items: list[Item] = []
        for page in range(self.max_pages):
            reply = await client.send(self.method, url, headers | known, body, keep=max(room, 1))
            if known and reply.status == _NOT_MODIFIED:
                return Answer(None)
            self.check(reply)
            known, room, data = {}, room - len(reply.body), self.data_of(reply)
            items += [Item(item, data | {"body": item}) for item in await suspendable(self._items_of, data)]
            following = _next_page(url, [value for name, value in reply.headers.items() if name.lower() == "link"])
            if following is None or len(items) > self.max_items:
                # The first of several pages can stay the same while a later one changes.
                etag = reply.headers.get("ETag") if page == 0 and self.method != "POST" else None
                return Answer(items, {"request": request, "value": etag} if etag else None)
            if _site(following) != _site(self.url):
                return Answer(items, warning="the next page is on another scheme, host or port, so it is not read")
            url = following
        return Answer(items, warning=f"only the first {self.max_pages} pages are read: raise maxPages to read more")

    def _items_of(self, data: dict[str, Json]) -> list[Json]:
        if self.items is None:
            return [data["body"]]
        try:
            items = compile_cel(self.items, _NAMES).evaluate(data)
        except EvaluationError as error:
            raise PollFailed(f"items failed on the reply: {error}", {"status": data["status"]}) from None
        if not isinstance(items, list):
            kind = {dict: "an object", str: "text", type(None): "null"}.get(type(items), "a single value")
            raise PollFailed(f"items must give a list, and gave {kind}", {"status": data["status"]})
        return items


def _next_page(url: str, links: list[str]) -> str | None:
    for target, parameters in _LINK.findall(", ".join(links)):
        if (relation := _RELATION.search(parameters)) and "next" in (relation[1] or relation[2] or "").lower().split():
            try:
                return str(urljoin(url, target))
            except ValueError:
                raise PollFailed("the link to the next page is no URL") from None
    return None


def _site(url: str) -> tuple[str, str, int] | None:
    origin = origin_of(url)
    return (origin.scheme, origin.host, origin.port) if origin else None
