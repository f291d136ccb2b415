"""Real servers on loopback, started and stopped by the tests."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from tests.support.ports import free_port, port_is_open
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]


def program(name):
    """The path of a program that `make tools` installs."""
    found = shutil.which(name, path=os.pathsep.join([str(ROOT / ".tools/bin"), os.environ["PATH"], "/usr/sbin"]))
    assert found, f"{name} is not installed: run make tools"
    return found


class Server:
    """A process that listens on a port. It can be stopped and started again, keeping its folder."""

    def __init__(self, command, port, folder, env=None):
        self.command, self.port, self.folder, self.env = [str(part) for part in command], port, Path(folder), env
        self.log = self.folder / f"{Path(self.command[0]).name}-{port}.log"
        self.process = None

    def launch(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, cwd=self.folder, env=os.environ | (self.env or {})
            )

    def start(self):
        self.launch()
        wait_until(self._listening, f"{self.command[0]} to listen", timeout=120)
        return self

    def _listening(self):
        assert self.process.poll() is None, f"{self.command[0]} ended:\n{self.log.read_text()[-3000:]}"
        return port_is_open(self.port)

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            self.thaw()
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.kill()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class NatsServer(Server):
    """nats-server with JetStream; NATS_SERVER names another build."""

    def __init__(self, folder, *flags):
        port = free_port()
        binary = os.environ.get("NATS_SERVER") or program("nats-server")
        super().__init__([binary, "-js", "-sd", folder, "-a", "127.0.0.1", "-p", port, *flags], port, folder)
        self.url = f"nats://127.0.0.1:{port}"

    def files_of(self, stream):
        return self.folder / "jetstream/$G/streams" / stream

    def wait_until_deleted(self, stream):
        """2.9 removes a stream's files after it has answered, and with them those of a new stream of that name."""
        wait_until(lambda: not self.files_of(stream).exists(), f"the files of {stream} to go")
