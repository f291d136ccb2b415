"""The memory of idle pods, run as the operator runs them: python -m benchmarks.pod_memory [POOL_MEMBERS]"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import psutil
import yaml

from tests.support.ports import free_port
from tests.support.servers import NatsServer
from tests.support.tocsin import TOCSIN, Sink, Tocsin, dependencies, manifest, web, webhooks
from tocsin.controller.bus.credentials import credentials_for
from tocsin.controller.bus.objects import client_data
from tocsin.core.clock import wall_clock
from tocsin.core.times import format_time


def placed(resource):
    name = resource["metadata"]["name"]
    resource["metadata"] |= {"uid": name, "generation": 1, "creationTimestamp": format_time(wall_clock())}
    return resource


def calling(name, event, url):
    trigger = {"template": {"name": "call", "http": {"url": url, "payloadFrom": event}}}
    return placed(manifest("Sensor", name, dependencies=dependencies(event), triggers=[trigger]))


def started(folder, *arguments):
    pod = Tocsin(folder, env={"TMPDIR": str(folder), "TOCSIN_MOUNTS": str(folder)})
    pod.command = [*TOCSIN, *map(str, arguments), "--listen", f"127.0.0.1:{pod.port}", "--console", pod.console]
    return pod


def report(title, pod):
    """After it has been probed and scraped, as any pod is."""
    for path in ("/healthz", "/status", "/metrics"):
        pod.get(path)
    time.sleep(2)
    print_memory(title, pod.process.pid)


def print_memory(title, pid):
    memory = psutil.Process(pid).memory_info()
    print(
        f"{title}: {memory.rss / 2**20:.0f} MiB resident, {(memory.rss - memory.shared) / 2**20:.0f} MiB of it its own"
    )


def report_floor():
    """What a Sensor's pod would take if Tocsin's own code and data took nothing."""
    code = (
        "import sys; sys.modules['rich'] = sys.modules['aiohttp'] = None\n"
        "import asyncio, ssl, greenlet, httptools, msgspec, nats, pydantic, structlog, typer, uvloop\n"
        "pydantic.create_model('One', field=(int, 0))(); ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT); print(); input()"
    )
    with subprocess.Popen([sys.executable, "-uc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bare:
        bare.stdout.readline()
        print_memory("Python with a Sensor's libraries, and none of Tocsin", bare.pid)
        bare.communicate(b"\n")


def managed_bus(folder):
    """With TLS and a login, as the operator's has. Gives the server and its address, and mounts its Secret."""
    credentials, secret = credentials_for("localhost", {}, datetime.now(UTC)), folder / "secrets/bus"
    secret.mkdir(parents=True)
    for key, text in (client_data(credentials) | credentials.server_data).items():
        (secret / key).write_text(text)
    user = yaml.safe_load((secret / "client-auth").read_text())["username"]
    tls = ["--tls", "--tlscert", secret / "tls.crt", "--tlskey", secret / "tls.key"]
    bus = NatsServer(folder, *tls, "--user", user, f"--pass={credentials.password}")
    return bus, {
        "url": f"nats://localhost:{bus.port}",
        "accessSecret": {"name": "bus", "key": "client-auth"},
        "tls": {"caCertSecret": {"name": "bus", "key": "ca.crt"}},
    }


def main(members):
    report_floor()
    with tempfile.TemporaryDirectory() as name, Sink() as sink, ExitStack() as stack:
        bus, address = managed_bus(folder := Path(name))
        stack.enter_context(bus)
        port = free_port()
        for file, resource in (("source", placed(webhooks(port, "a"))), ("sensor", calling("s", "a", sink.url))):
            (folder / file).write_text(json.dumps({"resource": resource, "bus": address}))
        with started(folder, "pod", folder / "source") as source, started(folder, "pod", folder / "sensor") as sensor:
            web.post(f"http://127.0.0.1:{port}/a", json={})
            sink.wait_for(1)
            report("An EventSource with a webhook", source)
            report("A Sensor with an http trigger", sensor)
            sensor.ask("state")
            report("The same, once its console has been used", sensor)
        (pool := folder / "pool").mkdir()
        (pool / "_bus").write_text(json.dumps(address))
        for number in range(members):
            (pool / f"m{number}.json").write_text(
                json.dumps({"resource": calling(f"m{number}", f"e{number}", sink.url)})
            )
        with started(folder, "pool", pool) as pod:
            report(f"A pool of {members} such Sensors", pod)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
