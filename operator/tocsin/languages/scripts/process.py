"""Runs scripts in a child process, so that the worst that one can do is end that process.

Neither interpreter can be stopped from inside: jq has no limits and aborts when memory runs out, and Lua's hook does
not see into its string functions. The child starts at first use, serves every script of its language, and is replaced
when it dies. script_worker is its side of the conversation.
"""

import atexit
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import MAX_DEPTH, Json, too_deep
from tocsin.languages.scripts.worker import CPU_SECONDS, OK, OUT_OF_MEMORY

# Only a child that is frozen or starved of CPU reaches this.
_PATIENCE_MILLISECONDS = 20_000
_STOPPED = {
    -signal.SIGPROF: f"the script was stopped: it took more than {CPU_SECONDS} s of CPU time",
    -signal.SIGABRT: OUT_OF_MEMORY,
    -signal.SIGSEGV: "the script ran out of stack or memory",
}
# Argo's jq and Lua know no order of keys, and list them sorted.
_encode = msgspec.json.Encoder(order="sorted").encode


class ScriptProcess:
    def __init__(self, language: str) -> None:
        self._language = language
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def compile(self, text: str, *, wrapped: bool = False) -> Callable[[Json], Json]:
        """With `wrapped`, results come in a list, which does not count towards their depth."""
        header = _encode(text.removeprefix("\ufeff").encode(errors="replace").decode()) + b"\n"
        try:
            self._ask(header + b"\n")
        except EvaluationError as error:
            raise CompileError(str(error)) from None

        def run(data: Json) -> Json:
            try:
                reply = self._ask(header + _encode(data) + b"\n")
                result = msgspec.json.decode(reply)
            except (ValueError, RecursionError):
                raise EvaluationError("the script's input or result cannot be written as JSON") from None
            if reply.count(b"[") + reply.count(b"{") > MAX_DEPTH and too_deep(result, MAX_DEPTH + wrapped):
                raise EvaluationError(f"the result is nested more than {MAX_DEPTH} levels deep")
            return result

        return run

    def _ask(self, request: bytes) -> bytes:
        with self._lock:
            # A child that something else killed says nothing about this event, so the event gets a second try.
            for _ in range(2):
                try:
                    reply = self._exchange(request)
                except BaseException:
                    self._stop()  # its late answer would be taken for the next request's
                    raise
                if reply.endswith(b"\n"):
                    if reply.startswith(OK):
                        return reply[len(OK) :]
                    raise EvaluationError(msgspec.json.decode(reply))
                if (status := self._stop()) in _STOPPED:
                    raise EvaluationError(_STOPPED[status])
        raise EvaluationError(f"the process that runs {self._language} scripts ended unexpectedly (status {status})")

    def _exchange(self, request: bytes) -> bytes:
        child = self._child = self._child or self._start()
        assert child.stdin
        assert child.stdout
        unsent, reply = memoryview(request), bytearray()
        while unsent:
            try:
                unsent = unsent[os.write(child.stdin.fileno(), unsent) :]
            except BlockingIOError:
                _wait(child.stdin.fileno(), select.POLLOUT)
            except BrokenPipeError:
                return b""
        while not reply.endswith(b"\n"):
            _wait(child.stdout.fileno(), select.POLLIN)
            if not (piece := os.read(child.stdout.fileno(), 65536)):
                break
            reply += piece
        return bytes(reply)

    def _start(self) -> subprocess.Popen[bytes]:
        # Nothing of this process's environment goes along but what the interpreter needs to start.
        environment = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
        environment |= {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "TZ": "UTC0"}
        try:
            child = subprocess.Popen(
                [sys.executable, "-S", "-P", "-m", "tocsin.languages.scripts.worker", self._language],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the parent; the child ends when its input does
            )
        except OSError as error:
            raise EvaluationError(f"cannot start a process for {self._language} scripts: {error.strerror}") from None
        assert child.stdin
        os.set_blocking(child.stdin.fileno(), False)
        return child

    def _stop(self) -> int:
        child, self._child = self._child, None
        if child is None:
            return 0
        with child, suppress(ProcessLookupError):
            child.kill()
        return child.returncode


def _wait(descriptor: int, readiness: int) -> None:
    waiter = select.poll()
    waiter.register(descriptor, readiness)
    if not waiter.poll(_PATIENCE_MILLISECONDS):
        raise EvaluationError(f"the script was stopped: it gave no answer in {_PATIENCE_MILLISECONDS // 1000} s")
