import socket

import psutil
import pytest

from tests.support.brokers import module_servers
from tocsin.clients.aws import open_aws

servers = module_servers()


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux lists the file descriptor of each connection")
async def test_a_silent_connection_is_probed_well_before_a_nat_gateway_drops_it_at_350_s(servers):
    async with open_aws("sqs", "us-east-1", ("testing", "testing"), endpoint=servers.sqs.url) as client:
        options = []

        def look(**_):
            for one in psutil.Process().net_connections():
                if one.raddr and one.raddr.port == servers.sqs.port:
                    with socket.fromfd(one.fd, one.family, one.type) as copy:
                        on = copy.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
                        options.append((on, copy.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE)))

        client.meta.events.register("before-parse", look)
        await client.list_queues()
    assert options == [(1, 60)]
