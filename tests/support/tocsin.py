"""`tocsin run` as a child process, and an HTTP endpoint that records what it is sent."""

import json
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import yaml

from tests.support.ports import free_port
from tests.support.servers import Server
from tests.support.waiting import wait_until

TOCSIN = [sys.executable, "-m", "tocsin"]
web = httpx.Client(trust_env=False, timeout=30, limits=httpx.Limits(max_keepalive_connections=0))


def manifest(kind, name, **spec):
    return {"apiVersion": "tocsin.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def dependencies(*names, **fields):
    return [{"name": name, "eventSourceName": "src", "eventName": name, **fields} for name in names]


def webhooks(port, *names):
    return manifest("EventSource", "src", webhook={name: {"port": str(port), "endpoint": f"/{name}"} for name in names})


class Tocsin(Server):
    """Give manifests as dicts, or as paths. Without `bus`, the embedded one is in the folder."""

    def __init__(self, folder, *manifests, bus=None, flags=(), env=None, program=TOCSIN):
        port, self.console_port = free_port(), free_port()
        self.url, self.console = f"http://127.0.0.1:{port}", f"127.0.0.1:{self.console_port}"
        self.file = Path(folder) / f"manifests-{port}.yaml"
        self.program = program
        paths = [item for item in manifests if not isinstance(item, dict)]
        if documents := [item for item in manifests if isinstance(item, dict)]:
            self.edit(*documents)
            paths.append(self.file)
        where = ["--bus", bus] if bus else ["--state-dir", Path(folder) / "state"]
        addresses = ["--listen", f"127.0.0.1:{port}", "--console", self.console]
        super().__init__([*program, "run", *paths, *where, *addresses, *flags], port, folder, env)

    def edit(self, *documents):
        """Takes effect at the next start."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text(yaml.safe_dump_all(documents))

    def __enter__(self):
        try:
            return self.start().wait_ready()
        except BaseException:
            self.stop()
            raise

    def run_to_its_end(self):
        return subprocess.run(self.command, capture_output=True, text=True, timeout=120)

    def get(self, path):
        return web.get(self.url + path)

    def is_ready(self):
        assert self.process.poll() is None, f"tocsin ended:\n{self.log.read_text()[-3000:]}"
        return self.get("/readyz").status_code == 200

    def wait_ready(self):
        wait_until(self.is_ready, f"tocsin to be ready (see {self.log})")
        return self

    def status(self, kind="Sensor"):
        # The port opens a moment before there are any.
        resources = wait_until(lambda: self.get("/status").json()["resources"], "the resources to start")
        return next(each for each in resources if each["kind"] == kind)

    def warnings(self):
        return {warning["reason"] for warning in self.status()["warnings"]}

    def ask(self, *arguments, check=True):
        """Run a command that talks to this process."""
        command = [*self.program, *arguments, "--console", self.console]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert not check or done.returncode == 0, done.stderr
        return done


@dataclass
class Call:
    path: str
    headers: dict
    body: object
    time: float

    @property
    def id(self):
        return self.headers["idempotency-key"]


class Sink(ThreadingHTTPServer):
    """`answer` maps a call to its status, or to a status and headers. It may block."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Recorder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.answer = lambda call: 200

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Callers are killed in the middle of requests."""

    def to(self, path):
        return [call for call in self.calls if call.path == path]

    def wait_for(self, count, path=None):
        calls = (lambda: self.to(path)) if path else (lambda: self.calls)
        wait_until(lambda: len(calls()) >= count, f"{count} calls")
        return calls()


class _Recorder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.path, headers, json.loads(body) if body else None, time.time())
        self.server.calls.append(call)
        answer = self.server.answer(call)
        status, extra = answer if isinstance(answer, tuple) else (answer, {})
        self.send_response(status)
        for name, value in {"Content-Length": "0", **extra}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
