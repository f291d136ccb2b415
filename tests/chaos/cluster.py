"""Three nats-servers on loopback, and a way to cut one client off from them."""

import asyncio
from contextlib import suppress

from tests.support.ports import free_port
from tests.support.servers import NatsServer


def nats_cluster(folder):
    routes = [f"nats://127.0.0.1:{free_port()}" for _ in range(3)]
    flags = ["--cluster_name", "chaos", "--routes", ",".join(routes)]
    return [NatsServer(folder / f"n{n}", "-n", f"n{n}", "--cluster", route, *flags) for n, route in enumerate(routes)]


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
