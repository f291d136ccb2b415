"""Two requests to a MinIO bucket: listening to it, which is MinIO's own and in no AWS SDK, and listing it."""

import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Self
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

from tocsin.clients.aws import AwsError
from tocsin.clients.broker import HEARTBEAT, TIMEOUT, farewell
from tocsin.core.event import Json
from tocsin.core.json_text import read_json
from tocsin.core.times import Micros, from_datetime, parse_time

_LONGEST_LINE = 4 << 20


class Listed(NamedTuple):
    key: str
    size: int
    etag: str
    written: Micros


class Bucket:
    def __init__(self, url: str, region: str, keys: Callable[[], tuple[str, str]], tls: ssl.SSLContext) -> None:
        import aiohttp

        self._url, self._region, self._keys = url, region or "us-east-1", keys
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls),
            timeout=aiohttp.ClientTimeout(connect=TIMEOUT, sock_read=HEARTBEAT + TIMEOUT),
            read_bufsize=_LONGEST_LINE // 2,
            trust_env=True,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await farewell(self._session.close())

    @asynccontextmanager
    async def listening(
        self, events: list[str], prefix: str, suffix: str
    ) -> AsyncIterator[tuple[Micros, AsyncIterator[list[Json]]]]:
        """The server's time, to the second, and its records as they come. An empty list is a sign of life."""
        # The server answers only with its first record or ping.
        query = [("ping", "1"), ("prefix", prefix), ("suffix", suffix), *(("events", name) for name in events)]
        async with self._get(query) as reply:
            opened = from_datetime(parsedate_to_datetime(reply.headers["Date"]))
            yield opened, (read_json(line)["Records"] or [] async for line in reply.content if line.strip())

    async def objects(self, prefix: str) -> AsyncGenerator[Listed]:
        query = {"list-type": "2", "prefix": prefix, "encoding-type": "url"}
        while True:
            async with self._get(list(query.items())) as reply:
                page = ElementTree.fromstring(await reply.read())
            for item in page.iterfind("{*}Contents"):
                key, size, etag, time = (
                    item.findtext(f"{{*}}{tag}", "") for tag in ("Key", "Size", "ETag", "LastModified")
                )
                yield Listed(unquote_plus(key), int(size), etag.strip('"'), parse_time(time))
            if not (token := page.findtext("{*}NextContinuationToken")):
                return
            query["continuation-token"] = token

    @asynccontextmanager
    async def _get(self, query: list[tuple[str, str]]) -> AsyncIterator[Any]:
        from botocore.auth import S3SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials
        from yarl import URL

        request = AWSRequest("GET", f"{self._url}/?{urlencode(sorted(query), quote_via=quote)}")
        S3SigV4Auth(Credentials(*self._keys()), "s3", self._region).add_auth(request)
        url = URL(request.url, encoded=True)
        async with self._session.get(url, headers=dict(request.headers), allow_redirects=False) as reply:
            if reply.status != 200:
                found = re.search(rb"<Code>(\w+)</Code>", await reply.content.read(4096))
                code = found[1].decode() if found else "no reason"
                raise AwsError(f"it answered HTTP {reply.status} ({code})", code, reply.status)
            yield reply
