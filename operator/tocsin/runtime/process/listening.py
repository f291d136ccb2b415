"""Serving a small web application on a HOST:PORT that the user gave."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from ssl import SSLContext

from aiohttp import web

from tocsin.core.errors import TocsinError


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """HOST:PORT; with no host it is loopback."""
        host, _, port = text.removeprefix("http://").removesuffix("/").rpartition(":")
        if not (port.isascii() and port.isdigit() and int(port) < 65536):
            raise ValueError(f"{text!r} is not HOST:PORT")
        return cls(host.strip("[]") or "127.0.0.1", int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@asynccontextmanager
async def listening(
    app: web.Application, address: Address, option: str, tls: SSLContext | None = None
) -> AsyncIterator[Address]:
    """Gives the address really bound, which differs where the port is 0."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5, handler_cancellation=True)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host, address.port, ssl_context=tls).start()
        except OSError as error:
            cause = (error.strerror or "").rpartition(": ")[2]
            raise TocsinError(f"cannot listen on {address} ({cause}): choose another address with {option}") from None
        yield Address(address.host, runner.addresses[0][1])
    finally:
        await runner.cleanup()
