"""A process that does the editor's work, so that no draft can slow or harm the Sensors that run beside the console."""

import asyncio
import os
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import msgspec

from tocsin.console.editor.messages import OUT_OF_MEMORY, OUT_OF_TIME, Brief, Request, Supply
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError

# Longer than a worker allows itself.
_SILENCE_SECONDS = 200
_IDLE_SECONDS = 15 * 60
_LONGEST_LINE = 64 << 20
_ENDINGS = {
    OUT_OF_MEMORY: "the draft took too much memory, and was stopped: choose fewer events, or a shorter time",
    OUT_OF_TIME: "the draft took too long, and was stopped: choose fewer events, or a shorter time",
}
_PASSED_ON = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")


class Worker:
    """It takes one request at a time. It starts when it is first needed, and again after it has been stopped."""

    def __init__(self) -> None:
        self._child: asyncio.subprocess.Process | None = None
        self._brief: Brief | None = None
        self._turn = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    @property
    def is_running(self) -> bool:
        return self._child is not None and self._child.returncode is None

    async def start(self) -> asyncio.subprocess.Process:
        if self._child is None or self._child.returncode is not None:
            environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
            try:
                self._child = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "tocsin.console.editor.work"),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    # A traceback could quote a hidden value.
                    stderr=asyncio.subprocess.DEVNULL,
                    env=environment | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                    limit=_LONGEST_LINE,
                )
            except OSError as error:
                raise TocsinError(f"cannot start a process for the editor: {error.strerror}") from None
            self._brief = None
        if self._idle:
            self._idle.cancel()
        self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.stop)
        return self._child

    async def lines(
        self, task: str, given: Line, brief: Brief | None = None, supply: Supply | None = None
    ) -> AsyncGenerator[bytes]:
        """Of the answer, as the page takes them. To leave before their end stops the process."""
        async with self._turn:
            child, is_done = await self.start(), False
            assert child.stdin
            assert child.stdout
            request = Request(task, given, None if brief is self._brief else brief, supply)
            self._brief = brief or self._brief
            try:
                child.stdin.write(msgspec.json.encode(request) + b"\n")
                while (line := await asyncio.wait_for(child.stdout.readline(), _SILENCE_SECONDS)) != b"\n":
                    if not line.endswith(b"\n"):
                        raise TocsinError(_ENDINGS.get(await child.wait(), "the editor's process ended: try again"))
                    yield line
                is_done = True
            except TimeoutError:
                raise TocsinError(f"the draft gave no sign of life for {_SILENCE_SECONDS} s, and was stopped") from None
            except ValueError:
                raise TocsinError("the answer is too large to show") from None
            finally:
                if not is_done:
                    self.stop()

    async def ask(self, task: str, given: Line, brief: Brief | None = None, supply: Supply | None = None) -> Line:
        """For an answer of one line. It is seen through even if the caller leaves, which spares a new start."""

        async def exchange() -> Line:
            try:
                async with aclosing(self.lines(task, given, brief, supply)) as lines:
                    return dict(msgspec.json.decode([line async for line in lines][-1]))
            except TocsinError as error:
                return {"problem": str(error)}

        answer = await asyncio.shield(exchange())
        if "problem" in answer:
            raise TocsinError(answer["problem"])
        return answer

    def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(ProcessLookupError):
                child.kill()

    async def aclose(self) -> None:
        child = self._child
        self.stop()
        if child:
            await child.communicate()
