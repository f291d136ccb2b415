"""What the http and prometheus sources share: an address, its headers and logins, and a client."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from msgspec import structs
from pydantic import Field

from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault
from tocsin.net.auth import BasicAuth, SecureHeader
from tocsin.net.headers import BROKEN_VALUE, CONTROL_CHARACTER, header_faults
from tocsin.net.replies import reply_data
from tocsin.net.tls import TlsConfig
from tocsin.net.urls import origin_of
from tocsin.sources.polling.base import Answer, Ask, PollFailed, PollingSource

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient, Reply


_LONGEST_ERROR_PAGE = 1 << 16


class EndpointSource(PollingSource):
    url: str = Field(description="The address to ask.")
    host: str = Field("", description="The Host header, if it is not the URL's host.")
    headers: dict[str, str] = Field({}, description="Fixed headers.")
    secure_headers: list[SecureHeader] = Field([], description="Headers from Secrets or ConfigMaps.")
    basic_auth: BasicAuth | None = Field(None, description="HTTP basic authentication.")
    tls: TlsConfig | None = Field(None, description="A private CA or a client certificate.")

    @abstractmethod
    async def ask(self, client: HttpClient, headers: dict[str, str], place: Json) -> Answer: ...

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if origin_of(self.url) is None:
            yield Fault(("url",), "must be an http:// or https:// URL")
        yield from header_faults(self.headers, self.secure_headers, self.host)

    @asynccontextmanager
    async def asking(self, secrets: Secrets) -> AsyncIterator[Ask]:
        async def ask(place: Json) -> Answer:
            # A client for each poll, so that a rotated certificate takes effect.
            async with self._client(secrets) as client:
                return await self.ask(client, self._headers(secrets), place)

        yield ask

    def data_of(self, reply: Reply) -> dict[str, Json]:
        return reply_data(reply, [header.name.lower() for header in self.secure_headers])

    def check(self, reply: Reply, cause: str = "") -> None:
        if not reply.ok:
            message = f"the server answered HTTP {reply.status}{cause and f': {cause}'}"
            # An error page can be larger than an event may be.
            data = self.data_of(structs.replace(reply, cut=reply.cut or len(reply.body) > _LONGEST_ERROR_PAGE))
            raise PollFailed(message, data, reply.retry_after)
        if reply.cut:
            raise PollFailed(
                f"the reply was cut short, or is over {self.max_bytes:,} bytes: ask for less, or raise maxBytes"
            )

    def _client(self, secrets: Secrets) -> HttpClient:
        from tocsin.net.client import HttpClient

        if self.tls is None:
            return HttpClient()
        anonymous = self.tls.model_copy(update={"client_cert_secret": None})
        return HttpClient(self.tls.context(secrets), anonymous.context(secrets))

    def _headers(self, secrets: Secrets) -> dict[str, str]:
        given = [*self.headers.items(), *((header.name, header.read(secrets)) for header in self.secure_headers)]
        if self.basic_auth:
            given.append(("Authorization", self.basic_auth.header(secrets)))
        elif (origin := origin_of(self.url)) and origin.login:
            # Later pages need it too, and their links do not repeat it.
            given.insert(0, ("Authorization", origin.login))
        if self.host:
            given.append(("Host", self.host))
        for name, value in given:
            if CONTROL_CHARACTER.search(value):
                raise PollFailed(f"the value for header {name} {BROKEN_VALUE}")
        return dict({name.lower(): (name, value) for name, value in given}.values())
