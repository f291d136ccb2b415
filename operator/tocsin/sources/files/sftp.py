"""The `sftp` source: changes to the files in a folder on an SFTP server."""

from __future__ import annotations

import asyncio
import getpass
import hashlib
import logging
import os
import re
import stat
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tocsin.clients.broker import HEARTBEAT, TIMEOUT, explained, farewell, host_and_port, split_address
from tocsin.core.errors import TocsinError, needs_extra
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Duration, Fault, SecretRef
from tocsin.core.times import MILLISECOND, SECOND
from tocsin.sources.base import SourceContext
from tocsin.sources.files.memory import FolderMemory, Listing
from tocsin.sources.files.paths import Op, WatchPathConfig, is_text
from tocsin.sources.patience import publish_all
from tocsin.sources.relay import BrokerSource

_LISTING_SECONDS = 120
_BATCH = 256


def _cause(error: Exception) -> str | None:
    import asyncssh

    causes: dict[type[Exception], str] = {
        asyncssh.HostKeyNotVerifiable: "its host key is not the one in hostKey",
        asyncssh.PermissionDenied: "the user name, password or key was refused",
        asyncssh.SFTPNoSuchFile: "the directory does not exist",
        asyncssh.SFTPPermissionDenied: "the user may not list the directory",
        asyncssh.ConnectionLost: "the connection was closed",
        asyncssh.SFTPConnectionLost: "the connection was closed",
        asyncssh.SFTPNoConnection: "the connection was closed",
    }
    return causes.get(type(error))


class SftpSource(BrokerSource):
    """Emits name and op when a file in a folder on an SFTP server changes, during a stop too."""

    address: SecretRef = Field(description="The server, as HOST:PORT.")
    username: SecretRef = Field(description="The user name.")
    password: SecretRef | None = Field(None, description="The password.")
    ssh_key_secret: SecretRef | None = Field(None, description="A private key, with no passphrase.")
    host_key: SecretRef | None = Field(None, description="The server's public keys, as ssh-keyscan prints them.")
    event_type: Annotated[Literal["CREATE", "WRITE", "REMOVE"], BeforeValidator(lambda text: str(text).upper())] = (
        Field(description="CREATE is a file that is new or changed, and WRITE one that is changed.")
    )
    watch_path_config: WatchPathConfig = Field(description="Which files to watch.")
    poll_interval_duration: Duration = Field(10 * SECOND, description="The time between two listings.")

    def faults(self) -> Iterator[Fault]:
        if not (self.password or self.ssh_key_secret):
            yield Fault((), "give password or sshKeySecret")
        if self.poll_interval_duration < 10 * MILLISECOND:
            yield Fault(("pollIntervalDuration",), "must be 10ms or longer")
        if not self.host_key:
            yield Fault(
                ("hostKey",), "without it the server is not verified, and an impostor gets the login", warning=True
            )

    def load_client(self) -> None:
        with needs_extra("sftp"):
            import asyncssh  # noqa: F401
        logging.getLogger("asyncssh").setLevel(logging.CRITICAL)
        try:
            getpass.getuser()
        except (KeyError, OSError):
            # The client insists on a local user's name, which a pod with an arbitrary UID lacks.
            os.environ["LOGNAME"] = "tocsin"

    def inspect(self, saved: Json) -> Json:
        return FolderMemory.summary(saved)

    async def listen(self, context: SourceContext) -> None:
        import asyncssh

        try:
            address = split_address(context.secrets.read(self.address), "sftp")
        except ValueError as error:
            raise TocsinError(f"address: {error}") from None
        # Its address is in a Secret, so no message or checkpoint shows it.
        server = hashlib.sha256(host_and_port(address).encode()).hexdigest()[:16]
        with explained("the SFTP server", _cause):
            connection = await asyncssh.connect(address.hostname, address.port or 22, **self._login(context.secrets))
            try:
                async with asyncio.timeout(TIMEOUT):
                    client = await connection.start_sftp_client(path_errors="surrogateescape")
                await self._poll(context, client, server)
            finally:
                connection.abort()
                await farewell(connection.wait_closed())

    def _login(self, secrets: Secrets) -> dict[str, Any]:
        import asyncssh

        try:
            keys = (
                [asyncssh.import_private_key(secrets.read(self.ssh_key_secret) + "\n")] if self.ssh_key_secret else None
            )
        except ValueError:
            raise TocsinError("sshKeySecret holds no private key without a passphrase") from None
        return {
            "username": secrets.read(self.username),
            "password": secrets.read(self.password) if self.password else None,
            "client_keys": keys,
            "known_hosts": (_public_keys(secrets.read(self.host_key)), [], []) if self.host_key else None,
            # Nothing of the machine's own SSH setup applies.
            "config": None,
            "agent_path": None,
            "gss_host": None,
            "connect_timeout": 2 * TIMEOUT,
            "keepalive_interval": HEARTBEAT,
        }

    async def _poll(self, context: SourceContext, client: Any, server: str) -> None:
        known: Listing = {}
        memory = FolderMemory(context, f"{server}:{self.watch_path_config.text}", lambda: known)
        found = await self._list(client)
        known = found if (earlier := memory.recall()) is None else earlier
        try:
            while True:
                memory.changing()
                events = list(self._events(context, memory, known, found))
                for start in range(0, len(events), _BATCH):
                    await publish_all(context, events[start : start + _BATCH])
                known = found
                await memory.published()
                context.ready()
                await asyncio.sleep(self.poll_interval_duration / SECOND)
                found = await self._list(client)
        finally:
            await memory.close()

    async def _list(self, client: Any) -> Listing:
        config = self.watch_path_config
        async with asyncio.timeout(_LISTING_SECONDS):
            return {
                entry.filename: [entry.attrs.mtime or 0, entry.attrs.size or 0]
                async for entry in client.scandir(config.directory)
                if not stat.S_ISDIR(entry.attrs.permissions or 0) and config.matches(entry.filename)
            }

    def _events(
        self, context: SourceContext, memory: FolderMemory, known: Listing, found: Listing
    ) -> Iterator[tuple[str, Json]]:
        op = Op[self.event_type]
        for name in sorted(known.keys() | found.keys()):
            old, new = known.get(name), found.get(name)
            if old == new:
                continue
            event_id = memory.changed(name, op.name, new or ())
            if {Op.CREATE: new, Op.WRITE: old and new, Op.REMOVE: not new}[op] and is_text(context, name):
                yield event_id, {"name": name, "op": op.value, "metadata": self.metadata or None}


def _public_keys(text: str) -> list[Any]:
    """Lines of a .pub file, or of known_hosts, whose host names are ignored."""
    import asyncssh

    found = re.findall(r"(?m)^(?!#|@)(?:.*\s)?((?:ssh|ecdsa|sk)-\S+ AAAA\S+)", text)
    try:
        if found:
            return [asyncssh.import_public_key(key) for key in found]
    except ValueError:
        pass
    raise TocsinError("hostKey holds no public key: put in it what ssh-keyscan prints")
