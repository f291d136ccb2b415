"""The `prometheus` source: an event for each series of an instant query."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from pydantic import Field

from tocsin.core.event import Json
from tocsin.core.printable import printable
from tocsin.core.times import MILLISECOND, SECOND, format_time
from tocsin.net.replies import read_body
from tocsin.sources.polling.base import Answer, Item, PollFailed
from tocsin.sources.polling.endpoint import EndpointSource

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient

_LONGEST_QUOTE = 300


class PrometheusSource(EndpointSource):
    """Runs an instant query, and emits labels, value and time for each series."""

    url: str = Field(description="The server's address, without /api/v1/query.")
    query: str = Field(min_length=1, description="A PromQL query that gives an instant vector or a scalar.")

    async def ask(self, client: HttpClient, headers: dict[str, str], place: Json) -> Answer:
        base, _, options = self.url.partition("?")
        asked = urlencode({"query": self.query, "timeout": f"{self.timeout / SECOND:.3f}"})
        url = f"{base.rstrip('/').removesuffix('/api/v1/query')}/api/v1/query?{options and f'{options}&'}{asked}"
        reply = await client.send("GET", url, headers, keep=self.max_bytes)
        said = body if not reply.cut and isinstance(body := read_body(reply.body), dict) else {}
        self.check(reply, _quoted(said["error"]) if "errorType" in said and "error" in said else "")
        try:
            items = [Item(data, data) for data in map(_data_of, _series(said["data"]))]
        except (LookupError, TypeError, ValueError, OverflowError):
            raise PollFailed("the reply is not that of Prometheus's query API: check url") from None
        return Answer(items, warning=f"Prometheus warns: {_quoted(said['warnings'])}" if said.get("warnings") else "")


def _series(data: Json) -> Json:
    if data["resultType"] == "scalar":
        return [{"metric": {}, "value": data["result"]}]
    if data["resultType"] != "vector":
        raise PollFailed(
            "the query must give an instant vector or a scalar: put a function such as rate around a range"
        )
    return data["result"]


def _data_of(series: Json) -> dict[str, Json]:
    """JSON has no NaN or infinity, and a native histogram has no one value, so these are null."""
    seconds, text = series["value"] if "value" in series else (series["histogram"][0], "NaN")
    value = float(text)
    time = format_time(round(float(seconds) * 1000) * MILLISECOND)
    return {"labels": series["metric"], "value": value if math.isfinite(value) else None, "time": time}


def _quoted(words: Json) -> str:
    return printable("; ".join(map(str, words)) if isinstance(words, list) else str(words))[:_LONGEST_QUOTE]
