"""A connection to a user's NATS server, for the sources and the trigger. The bus has its own."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager
from typing import Any

from pydantic import Field

from tocsin.clients.broker import (
    HEARTBEAT,
    TIMEOUT,
    address_faults,
    explained,
    farewell,
    host_and_port,
    split_addresses,
)
from tocsin.core.errors import TocsinError
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef, Spec
from tocsin.net.auth import BasicAuth
from tocsin.net.causes import network_cause
from tocsin.net.tls import TlsConfig

_SCHEMES = ("nats", "tls", "ws", "wss")
_SEED = re.compile(r"\bSU[A-Z2-7]{56}\b")
_JWT = re.compile(r"eyJ[-\w]+\.[-\w]+\.[-\w]+")


def subject_faults(subject: str, *, wildcards: bool) -> Iterator[Fault]:
    words = subject.split(".")
    if not all(words) or any(letter.isspace() for letter in subject):
        yield Fault(("subject",), "must be words joined by dots, with no spaces")
    elif not wildcards and {"*", ">"} & set(words):
        yield Fault(("subject",), "a message cannot be sent to a wildcard")
    elif ">" in words[:-1]:
        yield Fault(("subject",), "> can only be the last word")


class NatsAuth(Spec):
    """How to log in. If several are set, the first of basic, token, nkey and credential is used."""

    basic: BasicAuth | None = Field(None, description="A user name and password.")
    token: SecretRef | None = Field(None, description="A token.")
    nkey: SecretRef | None = Field(None, description="A user's NKey seed.")
    credential: SecretRef | None = Field(None, description="A .creds file: a user's JWT and seed.")

    def faults(self) -> Iterator[Fault]:
        given = [name for name in ("basic", "token", "nkey", "credential") if getattr(self, name)]
        for name in given[1:]:
            yield Fault((name,), f"has no effect, since {given[0]} is set", warning=True)

    def options(self, secrets: Secrets) -> dict[str, Any]:
        if self.basic:
            user, password = self.basic.read(secrets)
            return {"user": user, "password": password}
        if self.token:
            return {"token": secrets.read(self.token)}
        if self.nkey:
            return {"nkeys_seed_str": _find(_SEED, secrets.read(self.nkey), "auth.nkey holds no user's seed")}
        if self.credential:
            from nats.aio.client import RawCredentials

            # The client's own reader never returns from a file with no JWT, and misreads CRLF.
            text = secrets.read(self.credential)
            jwt = _find(_JWT, text, "auth.credential holds no JWT")
            seed = _find(_SEED, text, "auth.credential holds no user's seed")
            return {"user_credentials": RawCredentials(f"BEGIN NATS USER JWT\n{jwt}\nBEGIN USER NKEY SEED\n{seed}\n")}
        return {}


def _find(pattern: re.Pattern[str], text: str, complaint: str) -> str:
    if not (found := pattern.search(text)):
        raise TocsinError(complaint)
    return found[0]


def _cause(error: Exception) -> str | None:
    from nats.errors import Error
    from nats.js.errors import APIError

    if isinstance(error, APIError):
        return error.description or "JetStream is not enabled, or not ready"
    if isinstance(error, Error):
        # These hold the server's words or the client's fixed ones.
        return network_cause(error) or str(error).removeprefix("nats: ").strip("'").lower()
    return None


class Connection:
    """It is never remade: its owner sees it end, and opens another with the Secrets as they then are."""

    def __init__(self) -> None:
        from nats.aio.client import Client

        self.client = Client()
        # What the server would not let us do, lately. A refusal leaves the connection open.
        self._refusals: deque[TocsinError] = deque(maxlen=1000)
        self._error: Exception | None = None

    async def open(self, url: str, **options: Any) -> None:
        try:
            await self.client.connect(
                url,
                name="tocsin",
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=TIMEOUT,
                flush_timeout=TIMEOUT,
                ping_interval=HEARTBEAT,
                error_cb=self._note,
                **options,
            )
        except BaseException as error:
            await self.close()
            # The client says only "no servers", having told the callback why.
            raise (self._error or error) if isinstance(error, Exception) else error from None

    async def _note(self, error: Exception) -> None:
        self._error = self._error or error
        if "permissions violation" in str(error):
            self._refusals.append(TocsinError(str(error).removeprefix("nats: ")))

    def _check(self, subject: str) -> None:
        for refusal in self._refusals:
            if not subject or f'"{subject.lower()}"' in str(refusal).lower():
                raise refusal
        if not self.client.is_connected:
            raise self.client.last_error or ConnectionError()

    async def confirm(self, subject: str = "") -> None:
        """Returns once the server has taken what was sent so far: all of it, or what went to that subject."""
        # The client's PING overtakes what waits in its buffer, so only the second proves anything.
        await self.client.flush(TIMEOUT)
        await self.client.flush(TIMEOUT)
        self._check(subject)

    async def watch(self, subject: str = "") -> None:
        """Raises when the connection ends, or the server refuses something: anything, or that subject."""
        while True:
            self._check(subject)
            await asyncio.sleep(0.25)

    async def close(self) -> None:
        await farewell(self.client.close())


class NatsServer(Spec):
    """The fields that say where a NATS server is and how to log in."""

    url: str = Field(description="One or more addresses, separated by commas.")
    auth: NatsAuth | None = Field(None, description="How to log in.")
    tls: TlsConfig | None = Field(None, description="TLS for the connection.")

    def url_faults(self) -> Iterator[Fault]:
        return address_faults(self.url, *_SCHEMES)

    def explained(self) -> AbstractContextManager[None]:
        return explained(f"NATS at {host_and_port(*split_addresses(self.url, *_SCHEMES))}", _cause)

    async def _dial(self, secrets: Secrets) -> Connection:
        """Connect to the first address that will have us."""
        options = self.auth.options(secrets) if self.auth else {}
        if self.tls:
            options["tls"] = self.tls.context(secrets)
        errors = []
        for address in split_addresses(self.url, *_SCHEMES):
            connection = Connection()
            try:
                await connection.open(address.geturl(), **options)
            except Exception as error:
                errors.append(error)
            else:
                return connection
        raise errors[0]

    @asynccontextmanager
    async def connected(self, secrets: Secrets) -> AsyncIterator[Connection]:
        connection = await self._dial(secrets)
        try:
            yield connection
        finally:
            await connection.close()
