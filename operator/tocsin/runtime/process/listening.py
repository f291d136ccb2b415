"""Serving a small web application on a HOST:PORT that the user gave."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from ssl import SSLContext
from typing import TYPE_CHECKING

from tocsin.core.errors import TocsinError

if TYPE_CHECKING:
    from aiohttp import web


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


def new_runner(app: "web.Application") -> "web.AppRunner":
    from aiohttp import web

    return web.AppRunner(app, access_log=None, shutdown_timeout=0.5, handler_cancellation=True)


@contextmanager
def binding(address: Address, option: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = (error.strerror or "").rpartition(": ")[2]
        raise TocsinError(f"cannot listen on {address} ({cause}): choose another address with {option}") from None


@asynccontextmanager
async def listening(
    app: "web.Application", address: Address, option: str, tls: SSLContext | None = None
) -> AsyncIterator[Address]:
    """Gives the address really bound, which differs where the port is 0."""
    from aiohttp import web

    runner = new_runner(app)
    await runner.setup()
    try:
        with binding(address, option):
            await web.TCPSite(runner, address.host, address.port, ssl_context=tls).start()
        yield Address(address.host, runner.addresses[0][1])
    finally:
        await runner.cleanup()
