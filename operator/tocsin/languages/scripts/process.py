"""A child process that runs scripts, so that the worst that one can do is end that process.

Neither interpreter can be stopped from inside: jq has no limits and aborts when memory runs out, and Lua's hook does
not see into its string functions. worker.py is the child's side of the conversation.
"""

import asyncio
import os
import select
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress

from tocsin.core.errors import EvaluationError

# Only a child that is frozen or starved of CPU reaches this.
_PATIENCE_SECONDS = 20
_SILENT = f"the script was stopped: it gave no answer in {_PATIENCE_SECONDS} s"


class ScriptProcess:
    """It has one request at a time. The reply is a line, or None if the child has ended."""

    def __init__(self, language: str) -> None:
        # Nothing of this process's environment goes along but what the interpreter needs to start.
        environment = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
        environment |= {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "TZ": "UTC0"}
        try:
            self._child = subprocess.Popen(
                [sys.executable, "-S", "-P", "-m", "tocsin.languages.scripts.worker", language],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the parent; the child ends when its input does
            )
        except OSError as error:
            raise EvaluationError(f"cannot start a process for {language} scripts: {error.strerror}") from None
        assert self._child.stdin
        assert self._child.stdout
        self._requests, self._replies = self._child.stdin.fileno(), self._child.stdout.fileno()
        os.set_blocking(self._requests, False)
        os.set_blocking(self._replies, False)

    def ask_blocking(self, request: bytes) -> bytes | None:
        reply = bytearray()
        for descriptor in self._exchange(request, reply):
            waiter = select.poll()
            waiter.register(descriptor, select.POLLIN if descriptor == self._replies else select.POLLOUT)
            if not waiter.poll(_PATIENCE_SECONDS * 1000):
                raise EvaluationError(_SILENT)
        return _line(reply)

    async def ask(self, request: bytes) -> bytes | None:
        reply = bytearray()
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                for descriptor in self._exchange(request, reply):
                    await self._ready(descriptor)
        except TimeoutError:
            raise EvaluationError(_SILENT) from None
        return _line(reply)

    async def _ready(self, descriptor: int) -> None:
        loop, ready, reading = asyncio.get_running_loop(), asyncio.Event(), descriptor == self._replies
        (loop.add_reader if reading else loop.add_writer)(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            (loop.remove_reader if reading else loop.remove_writer)(descriptor)

    def _exchange(self, request: bytes, reply: bytearray) -> Generator[int]:
        """Fills `reply`, and yields a descriptor whenever that must be waited for."""
        unsent = memoryview(request)
        while unsent:
            try:
                unsent = unsent[os.write(self._requests, unsent) :]
            except BlockingIOError:
                yield self._requests
            except BrokenPipeError:
                return
        while not reply.endswith(b"\n"):
            yield self._replies
            with suppress(BlockingIOError):
                if not (piece := os.read(self._replies, 65536)):
                    return
                reply += piece

    def stop(self) -> int:
        """Gives its exit status."""
        with self._child, suppress(ProcessLookupError):
            self._child.kill()
        return self._child.returncode


def _line(reply: bytearray) -> bytes | None:
    return bytes(reply[:-1]) if reply.endswith(b"\n") else None
