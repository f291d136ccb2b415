"""Run examples/deploy-pipeline on the embedded bus, send it webhooks, and show the calls that it makes."""

import json
import queue
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from pathlib import Path

import httpx

EXAMPLE = Path(__file__).parents[1] / "examples/deploy-pipeline/deploy-pipeline.yaml"
PATIENCE_SECONDS = 60
NEXT = """
What to try next, after: source .venv/bin/activate

  tocsin run examples/temperature-alerts   a freezer's alert: raised, escalated, cleared
  tocsin console                           while that runs: its graph, live, in your browser
  tocsin test examples                     test Sensors on a virtual clock, with no cluster
  docs/tutorial.md                         build your own, and then run it on Kubernetes
"""

answers: queue.Queue[int] = queue.Queue()
calls: queue.Queue[str] = queue.Queue()
web = httpx.Client(trust_env=False, timeout=PATIENCE_SECONDS)


class Receiver(BaseHTTPRequestHandler):
    """Stands in for the deployer and the pager."""

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = answers.get(timeout=PATIENCE_SECONDS)
        self.send_response(status)
        self.end_headers()
        key = self.headers["Idempotency-Key"][:8]
        calls.put(f"POST {self.path} {json.dumps(body)}  [key {key}]  answered {status}")

    def log_message(self, *_: object) -> None:
        pass


def free_ports() -> Iterator[int]:
    # Below those that the kernel hands out, one of which could be taken before tocsin binds it.
    for port in random.sample(range(15_000, 20_000), 100):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


def wait_until_ready(tocsin: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while tocsin.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if web.get(f"http://127.0.0.1:{port}/readyz").is_success:
                return
        time.sleep(0.05)
    sys.exit(f"tocsin did not start:\n{log.read_text()}")


def scene(title: str, port: int, images: list[str], statuses: list[int]) -> None:
    print(f"\n{title}")
    for status in statuses:
        answers.put(status)
    for name, body in [*(("build", {"image": image}) for image in images), ("scan", {"findings": 0})]:
        web.post(f"http://127.0.0.1:{port}/{name}", json=body).raise_for_status()
        print(f"  webhook in   POST /{name} {json.dumps(body)}")
    for _ in statuses:
        print(f"  call out     {calls.get(timeout=PATIENCE_SECONDS)}")


def main(folder: Path) -> None:
    receiver = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    hooks, health, console = islice(free_ports(), 3)
    manifest, log = folder / EXAMPLE.name, folder / "tocsin.log"
    manifest.write_text(EXAMPLE.read_text().replace("12500", str(hooks)).replace("12501", str(receiver.server_port)))
    options = ["--state-dir", folder, "--listen", f"127.0.0.1:{health}", "--console", f"127.0.0.1:{console}"]
    print("Running examples/deploy-pipeline on the embedded bus, with a stand-in for the services that it calls.")
    with log.open("w") as output:
        tocsin = subprocess.Popen([sys.executable, "-m", "tocsin", "run", manifest, *options], stderr=output)
    try:
        wait_until_ready(tocsin, health, log)
        scene("1. build && scan fires once, with the newest build.", hooks, ["shop:1.3.9", "shop:1.4.0"], [200])
        scene("2. A failed call is retried, with the same Idempotency-Key.", hooks, ["shop:1.4.1"], [503, 200])
        scene("3. When every attempt fails, the dead letter is sent.", hooks, ["shop:1.4.2"], [500, 500, 500, 200])
    finally:
        tocsin.terminate()
        tocsin.wait()
    print(NEXT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
