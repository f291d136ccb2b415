"""Follows docs/tutorial.md as a reader does. The words after a block's language say what the reader does with it."""

import re
import shlex
import subprocess
from contextlib import ExitStack

from tests.support.ports import free_port
from tests.support.servers import ROOT
from tests.support.waiting import wait_until

_BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LOCAL, CLUSTER = re.split(
    r"^## \d+\. Run it on Kubernetes$", (ROOT / "docs/tutorial.md").read_text(), flags=re.MULTILINE
)


def shows(text, expected):
    """Whether some line of the text has each expected line, in which ... is anything and spaces may be wider."""
    lines = [" ".join(line.split()) for line in text.splitlines()]
    patterns = [".*".join(map(re.escape, " ".join(line.split()).split("..."))) for line in expected.splitlines()]
    return all(any(re.search(pattern, line) for line in lines) for pattern in patterns if pattern)


class Reader(ExitStack):
    """`changes` are replaced throughout the page. The webhook always gets a free port."""

    def __init__(self, folder, env, changes=(), patience=60):
        super().__init__()
        self._folder, self._env, self._patience = folder, env, patience
        self._changes = {"12000": str(free_port()), **dict(changes)}
        self._log = folder / "first-terminal.log"
        self._log_read = 0

    def _blocks(self, text):
        for old, new in self._changes.items():
            text = text.replace(old, new)
        return _BLOCK.findall(text)

    def save_files(self, text):
        for kind, body in self._blocks(text):
            if kind.startswith("yaml file="):
                self._save(kind, body)

    def follow(self, text):
        command = printed = ""
        for kind, body in self._blocks(text):
            match kind:
                case "sh":
                    command, printed = body, self._run(body)
                case "sh background":
                    self._start(body)
                case "sh setup":
                    pass  # It installs or removes things, which the tests' own set-up has done.
                case "text output":
                    self._expect_output(command, printed, body)
                case "text log":
                    self._expect_log(body)
                case _:
                    self._save(kind, body)

    def _save(self, kind, body):
        assert kind.startswith("yaml file="), f"nothing is done with a block marked {kind!r}"
        path = self._folder / kind.removeprefix("yaml file=")
        path.parent.mkdir(exist_ok=True)
        path.write_text(body)

    def _run(self, script):
        done = subprocess.run(["bash", "-ec", script], cwd=self._folder, env=self._env, capture_output=True, text=True)
        assert done.returncode == 0, script + done.stdout + done.stderr
        return done.stdout + done.stderr

    def _start(self, command):
        with self._log.open("w") as log:
            process = subprocess.Popen(shlex.split(command), cwd=self._folder, env=self._env, stdout=log, stderr=log)
        self.callback(process.wait, 60)
        self.callback(process.terminate)

    def _expect_output(self, command, printed, expected):
        # A reader who looked too early would look again.
        if not shows(printed, expected):
            what = f"{command} to print\n{expected}and not\n{printed}"
            wait_until(lambda: shows(self._run(command), expected), what, self._patience)

    def _expect_log(self, expected):
        def logged():
            return shows((text := self._log.read_text())[self._log_read :], expected) and len(text)

        self._log_read = wait_until(logged, f"{self._log} to have\n{expected}", self._patience)
