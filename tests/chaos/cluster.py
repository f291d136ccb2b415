"""Three nats-servers on loopback, and ways to cut a client off from them, and one of them off from the others."""

import asyncio
import json
import subprocess
from contextlib import contextmanager, suppress

from tests.support.ports import free_port
from tests.support.servers import NatsServer, program


class Cluster:
    """With `own_network` this process has a network namespace to itself, whose firewall it may change."""

    def __init__(self, folder, own_network, max_bytes):
        self.own_network = own_network
        self._folder = folder
        self._ports = [free_port() for _ in range(3)]
        self._write_settings(3 * max_bytes)
        self.servers = [NatsServer(folder / f"n{n}", "-c", folder / f"n{n}.conf") for n in range(3)]

    def _write_settings(self, max_bytes):
        self._folder.mkdir(parents=True, exist_ok=True)
        for n, own_port in enumerate(self._ports):
            # Each dials the others at an address of its own, by which the firewall tells their connections apart.
            dials, listens = (f"127.0.{n + 1}.1", "0.0.0.0") if self.own_network else ("127.0.0.1", "127.0.0.1")
            routes = [f"nats://{dials}:{port}" for port in self._ports if port != own_port]
            cluster = {"name": "chaos", "listen": f"{listens}:{own_port}", "routes": routes}
            if self.own_network:
                # Nothing listens there, so the routes that servers tell each other of lead nowhere.
                cluster["advertise"] = f"127.0.0.1:{n + 1}"
            settings = {
                "server_name": f"n{n}",
                "cluster": cluster,
                "accounts": {"A": {"jetstream": {"max_file": max_bytes}, "users": [{"user": "a"}]}},
                "no_auth_user": "a",
            }
            (self._folder / f"n{n}.conf").write_text(json.dumps(settings, indent=1))

    @contextmanager
    def cut(self, n):
        assert self.own_network
        port, address = self._ports[n], f"127.0.{n + 1}.1"
        matches = (f"tcp dport {port}", f"tcp sport {port}", f"ip daddr {address}", f"ip saddr {address}")
        rules = "".join(f"{match} drop; " for match in matches)
        self._nft(f"table ip chaos {{ chain cut {{ type filter hook input priority 0; {rules}}}; }}")
        try:
            yield
        finally:
            self._nft("delete table ip chaos")

    @staticmethod
    def _nft(commands):
        subprocess.run([program("nft"), "-f", "-"], input=commands + "\n", text=True, check=True)


class Cable:
    """Forwards ports to the servers. While it is cut, bytes are held, as in a network partition, and arrive late."""

    def __init__(self, servers):
        self.ports = {free_port(): server.port for server in servers}
        self.url = ",".join(f"nats://127.0.0.1:{port}" for port in self.ports)
        self.whole = asyncio.Event()
        self.whole.set()

    async def __aenter__(self):
        self._listeners = [await asyncio.start_server(self._connect, "127.0.0.1", port) for port in self.ports]
        return self

    async def __aexit__(self, *_):
        self.whole.set()
        for listener in self._listeners:
            listener.close()

    async def _connect(self, near_in, near_out):
        with suppress(OSError, asyncio.CancelledError):
            target = self.ports[near_out.get_extra_info("sockname")[1]]
            far_in, far_out = await asyncio.open_connection("127.0.0.1", target)
            await asyncio.gather(self._pump(near_in, far_out), self._pump(far_in, near_out))
        near_out.close()

    async def _pump(self, source, sink):
        with suppress(OSError):
            while data := await source.read(1 << 16):
                await self.whole.wait()
                sink.write(data)
                await sink.drain()
        await self.whole.wait()
        sink.close()
