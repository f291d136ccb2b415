"""Idle senders under `ulimit -n`, with a real process."""

import resource
import socket
from contextlib import ExitStack

import psutil

from tests.support.ports import free_port
from tests.support.tocsin import TOCSIN, Sink, Tocsin, dependencies, manifest, web, webhooks


def test_idle_connections_leave_room_for_senders_actions_and_health(tmp_path):
    port = free_port()
    limited = ["sh", "-c", 'ulimit -S -n 128 && ulimit -H -n 256 && exec "$@"', "sh", *TOCSIN]
    with Sink() as sink, ExitStack() as idle:
        trigger = {"template": {"name": "call", "http": {"url": sink.url, "payloadFrom": "a"}}}
        sensor = manifest("Sensor", "s", dependencies=dependencies("a"), triggers=[trigger])
        with Tocsin(tmp_path, webhooks(port, "a"), sensor, program=limited) as tocsin:
            for _ in range(400):
                idle.enter_context(socket.create_connection(("127.0.0.1", port)))
            assert web.post(f"http://127.0.0.1:{port}/a", json={}).status_code == 200
            sink.wait_for(1)
            assert tocsin.is_ready()
            if psutil.LINUX:
                assert psutil.Process(tocsin.process.pid).rlimit(resource.RLIMIT_NOFILE) == (256, 256)
