"""Taking senders' connections within a budget, so that they leave file descriptors for actions and health checks."""

import asyncio
import errno
import resource
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

# On all ports together.
MAX_CONNECTIONS = 4096
HANDSHAKE_SECONDS = 10.0
# A connection that is newer than this, or was answered more lately, may have a request on its way.
_GRACE_SECONDS = 0.25
_PAUSE_SECONDS = 0.05
_BACKLOG = 1024
# The soft limits to try, since a hard limit can be infinite and still not be granted.
_WANTED_FILES = (65_536, 10_240)


def raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED_FILES:
        wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return


class Connection(Protocol):
    def hang_up(self) -> None: ...


class ConnectionBudget:
    """Half of the process's file descriptors. When it is used up, the connection that has been idle longest goes."""

    def __init__(self) -> None:
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.size = MAX_CONNECTIONS if files == resource.RLIM_INFINITY else min(MAX_CONNECTIONS, files // 2)
        self._open: set[Connection] = set()
        # Since when, longest first.
        self._idle: dict[Connection, float] = {}

    @property
    def has_room(self) -> bool:
        return len(self._open) < self.size

    @property
    def has_idle(self) -> bool:
        return bool(self._idle)

    def opened(self, connection: Connection) -> None:
        self._open.add(connection)
        self.idle(connection)

    def busy(self, connection: Connection) -> None:
        self._idle.pop(connection, None)

    def idle(self, connection: Connection) -> None:
        if connection in self._open:
            self._idle[connection] = time.monotonic()

    def closed(self, connection: Connection) -> None:
        self._open.discard(connection)
        self._idle.pop(connection, None)

    def make_room(self) -> None:
        connection, since = next(iter(self._idle.items()))
        if time.monotonic() > since + _GRACE_SECONDS:
            self.closed(connection)
            connection.hang_up()


class Acceptor:
    """A listening port. The event loop's own would take every connection, and hide those still in a handshake."""

    def __init__(
        self,
        host: str,
        port: int,
        budget: ConnectionBudget,
        take: Callable[[socket.socket], None],
        refused: Callable[[], None],
    ) -> None:
        self._budget, self._take, self._refused = budget, take, refused
        self._loop = asyncio.get_running_loop()
        self._sockets = _listen(host, port)
        self._resume()

    def close(self) -> None:
        self._pause()
        while self._sockets:
            self._sockets.pop().close()

    def _resume(self) -> None:
        for listening in self._sockets:
            self._loop.add_reader(listening, self._accept, listening)

    def _pause(self) -> None:
        for listening in self._sockets:
            self._loop.remove_reader(listening)

    def _wait(self) -> None:
        """Meanwhile new connections wait in the kernel's backlog."""
        self._pause()
        self._loop.call_later(_PAUSE_SECONDS, self._resume)

    def _accept(self, listening: socket.socket) -> None:
        budget = self._budget
        if not budget.has_room and budget.has_idle:
            budget.make_room()
            if not budget.has_room:
                self._wait()
                return
        try:
            accepted, _ = listening.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError:
            self._wait()  # Something else has used up the file descriptors.
            return
        if budget.has_room:
            self._take(accepted)
        else:
            accepted.close()
            self._refused()


async def open_transport(accepted: socket.socket, protocol: asyncio.Protocol, tls: ssl.SSLContext | None) -> None:
    accepted.setblocking(False)
    await asyncio.get_running_loop().connect_accepted_socket(
        lambda: protocol, accepted, ssl=tls, ssl_handshake_timeout=HANDSHAKE_SECONDS if tls else None
    )


def _listen(host: str, port: int) -> list[socket.socket]:
    # A pod's address may be of either family.
    found = socket.getaddrinfo(None if host == "0.0.0.0" else host, port, 0, socket.SOCK_STREAM, 0, socket.AI_PASSIVE)
    addresses = {(family, address) for family, _, _, _, address in found}
    sockets: list[socket.socket] = []
    for family, address in sorted(addresses):
        try:
            sockets.append(socket.create_server(address, family=family, backlog=_BACKLOG))
        except OSError as error:
            # A machine may lack IPv6, which comes second.
            if sockets and error.errno in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):
                continue
            for made in sockets:
                made.close()
            raise
        sockets[-1].setblocking(False)
    return sockets
