"""Port-forwards to the leading pods of a resource. kubectl opens them, so every kind of cluster login works."""

import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Self

import httpx
import msgspec
import typer

from tocsin.cli.remote import Remote, tell
from tocsin.console.protocol import VIEWER_HEADER, VIEWER_SECRET, Line
from tocsin.core.errors import TocsinError
from tocsin.core.printable import printable

_CONSOLE_PORT = 7778
_SECONDS = 30
_LISTENING = re.compile(r"^(?:Forwarding from|Starting to serve on) (127\.0\.0\.1:\d+)\s", re.MULTILINE)
_GATE = re.compile(r"/api/v1/namespaces/[-a-z0-9]+/services/[-a-z0-9]+:viewers/proxy")


class _Forbidden(TocsinError):
    """The user may not forward a port."""


class NoPods(TocsinError):
    """The resource has no running pod."""


class Forward:
    def __init__(self, kubectl: list[str], pod: str, gate: str = "", port: int = _CONSOLE_PORT) -> None:
        """With a `gate`, the API path at which the operator lets viewers in, it is a proxy for that path alone."""
        self.pod = pod
        self._target = pod if "/" in pod else f"pod/{pod}"
        self._path = gate and f"{gate}/{pod}"
        self.console = ""
        # kubectl writes a line for each connection, which would in time fill a pipe.
        self._log = tempfile.NamedTemporaryFile("w+")  # noqa: SIM115
        with open(self._log.name, "a") as log:  # noqa: PTH123
            command = [*kubectl, "port-forward", "--address=127.0.0.1", self._target, f":{port}"]
            if gate:
                command = [*kubectl, "proxy", "--address=127.0.0.1", "--port=0", f"--accept-paths=^{gate}/[^/]+/api/"]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait(self) -> None:
        deadline = time.monotonic() + _SECONDS
        while not self.console:
            ended = self._process.poll() is not None
            self._log.seek(0)
            if listening := _LISTENING.search(output := self._log.read()):
                self.console = listening[1] + self._path
            elif ended or time.monotonic() > deadline:
                failure = _Forbidden if "forbidden" in output else TocsinError
                raise failure(f"cannot forward a port to {self._target.replace('/', ' ')}: {_last_line(output)}")
            else:
                time.sleep(0.02)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._log.close()


class Forwards:
    """One for each partition: to its leader or, while it has none, to a standby."""

    def __init__(self, client: httpx.Client, resource: str, namespace: str, context: str | None) -> None:
        if not resource:
            raise typer.BadParameter("name what to ask there, as sensor/NAME or eventsource/NAME", param_hint="-n")
        self._kubectl, self._context = _kubectl(namespace, context), context
        self._client, self.resource, self._namespace = client, resource, namespace
        self._open: list[Forward] = []
        self._chosen: list[Forward] = []
        self._settled = False
        # Both are set once it turns out that the user may only look.
        self._gate = ""
        self.headers: dict[str, str] = {}

    def __enter__(self) -> Self:
        # Left to itself, this signal would end the command and leave each kubectl running.
        self._on_termination = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            self._choose()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        signal.signal(signal.SIGTERM, self._on_termination)

    def close(self) -> None:
        self._chosen = []
        self._close_others()

    @property
    def consoles(self) -> dict[str, str]:
        return {forward.console: f"pod {forward.pod}" for forward in self._chosen}

    def renew(self) -> None:
        """Choose again if a pod has gone or no longer leads. Until that succeeds, the old forwards stay."""
        with suppress(TocsinError):
            if self._settled and all(_leads(self._overview(forward)) for forward in self._chosen):
                return
        self.find_again()

    def find_again(self) -> dict[str, str]:
        try:
            self._choose(quietly=True)
        finally:
            self._close_others()
        return self.consoles

    def sensors(self) -> list[Line]:
        """The namespace's Sensors; none if they may not be listed."""
        done = self._get("sensors.tocsin.dev")
        return [] if done.returncode else list(msgspec.json.decode(done.stdout)["items"])

    def _choose(self, quietly: bool = False) -> None:
        pods = self._running_pods()
        forwards = [Forward(self._kubectl, pod, self._gate) for pod in pods]
        self._open += forwards
        best: dict[int, tuple[Forward, Line]] = {}
        trouble = []
        for forward in forwards:
            try:
                forward.wait()
                overview = self._overview(forward)
            except TocsinError as error:
                trouble.append(error)
                continue
            if overview["partition"] not in best or overview["status"]["leader"]:
                best[overview["partition"]] = forward, overview
        if not best:
            if isinstance(trouble[0], _Forbidden) and not self._gate and self._become_viewer():
                return self._choose(quietly)
            raise trouble[0]
        partitions = max(overview.get("partitions", 1) for _, overview in best.values())
        missing = [str(partition) for partition in range(partitions) if partition not in best]
        if missing and not quietly:
            tell(f"no pod of {self.resource} answers for partition {', '.join(missing)}, so that part is left out")
        self._chosen = [best[partition][0] for partition in sorted(best)]
        self._settled = not missing
        return self._close_others()

    def _become_viewer(self) -> bool:
        """False unless the user may read the namespace's viewer key."""
        done = self._get(f"secrets/{VIEWER_SECRET}")
        data = {} if done.returncode else msgspec.json.decode(done.stdout).get("data") or {}
        key, gate = (b64decode(data.get(name, "")).decode(errors="replace").strip() for name in ("key", "gate"))
        # Whoever can write that Secret must not be able to aim the user's login at another path.
        if not (key.isascii() and key.isalnum() and _GATE.fullmatch(gate)):
            return False
        self._gate, self.headers = f"{gate}/{self._namespace}", {VIEWER_HEADER: key}
        self._client.headers.update(self.headers)
        return True

    def _close_others(self) -> None:
        for forward in self._open:
            if forward not in self._chosen:
                forward.close()
        self._open = list(self._chosen)

    def _overview(self, forward: Forward) -> Line:
        remote = Remote(self._client, {forward.console: f"pod {forward.pod}"}, self.resource)
        return list(remote.get("overview"))[-1]

    def _running_pods(self) -> list[str]:
        kind, _, name = self.resource.partition("/")
        running = self._running_with(f"{kind}-name={name}")
        if not running and kind == "sensor" and (of_pool := self._pool_selector(name)):
            running = self._running_with(of_pool)
        if not running:
            raise NoPods(
                f"{self.resource} has no running pod in namespace {self._namespace}: "
                f"see kubectl -n {self._namespace} describe {kind}s.tocsin.dev {name}"
            )
        return [pod["name"] for pod in sorted(running, key=lambda pod: "deletionTimestamp" in pod)]

    def _running_with(self, labels: str) -> list[Line]:
        done = self._get("pods", f"--selector=app.kubernetes.io/name=tocsin,{labels}")
        if done.returncode:
            raise TocsinError(f"kubectl cannot list the pods in {self._namespace}: {_last_line(done.stderr)}")
        pods = msgspec.json.decode(done.stdout)["items"]
        return [pod["metadata"] for pod in pods if pod.get("status", {}).get("phase") == "Running"]

    def _pool_selector(self, sensor: str) -> str:
        """Of the pool's pods that run the Sensor; empty if it is in no pool, or may not be read."""
        done = self._get(f"sensors.tocsin.dev/{sensor}")
        status = {} if done.returncode else msgspec.json.decode(done.stdout).get("status", {})
        return str(status.get("placement", {}).get("podSelector", ""))

    def _get(self, *what: str) -> subprocess.CompletedProcess[str]:
        return kubectl_get(self._namespace, self._context, *what)


def _kubectl(namespace: str, context: str | None) -> list[str]:
    if not (program := shutil.which("kubectl")):
        raise TocsinError("kubectl is not on PATH, and -n needs it to open a port-forward")
    return [
        program,
        *([f"--namespace={namespace}"] if namespace else []),
        *([f"--context={context}"] if context else []),
    ]


def kubectl_get(namespace: str, context: str | None, *what: str) -> subprocess.CompletedProcess[str]:
    command = [*_kubectl(namespace, context), "get", *what, "--output=json", f"--request-timeout={_SECONDS}s"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def kubectl_read(namespace: str, context: str | None, *what: str) -> Line:
    """With no namespace, from all."""
    done = kubectl_get(namespace, context, *what, *([] if namespace else ["--all-namespaces"]))
    if done.returncode:
        raise TocsinError(f"kubectl cannot get {what[0]}: {_last_line(done.stderr)}")
    return dict(msgspec.json.decode(done.stdout))


@contextmanager
def forwarded(namespace: str, context: str | None, target: str, port: int) -> Iterator[int]:
    """Gives the port on this machine."""
    with closing(Forward(_kubectl(namespace, context), target, port=port)) as forward:
        forward.wait()
        yield int(forward.console.rpartition(":")[2])


def _leads(overview: Line) -> bool:
    """An EventSource with nothing that runs singly has no leader, and any of its pods will do."""
    entries = overview["status"]["entries"]
    return bool(overview["status"]["leader"] or (entries and all(entry["state"] != "standby" for entry in entries)))


def _last_line(output: str) -> str:
    return printable(output.strip().rpartition("\n")[2]) or "it did not answer"
