"""The routes under /editor/. Each takes a JSON object, and answers in JSON Lines as those under /api/ do."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import msgspec
from aiohttp import web

from tocsin.console.editor.file_home import FileHome, Stale
from tocsin.console.editor.home import Home, Which
from tocsin.console.editor.messages import FileSupply, Supply
from tocsin.console.editor.trials import Trials, Uploads
from tocsin.console.editor.worker import Worker
from tocsin.console.protocol import CONTENT_TYPE, Line
from tocsin.core.errors import TocsinError
from tocsin.core.wildcards import Subject
from tocsin.runtime.process.listening import Address

TOKEN_HEADER = "Tocsin-Save-Token"

_LARGEST_REQUEST = 16 << 20
_OF_THE_DRAFT = ("check", "export")
_OF_NO_DRAFT = ("forms", "evaluate")
_OF_A_TRIAL = ("firings", "firing", "keys", "key", "test")


class _NoToken(TocsinError):
    pass


class _Asked(msgspec.Struct):
    """What the server itself reads of a request."""

    namespace: str = ""
    name: str = ""
    upload: str = ""
    subject: Subject | None = None
    version: str = ""
    file: str = ""

    @property
    def which(self) -> Which:
        return Which(self.namespace or "default", self.name)


class Editor:
    def __init__(self, home: Home) -> None:
        self._home, self._worker, self._trials, self._uploads = home, Worker(), Trials(), Uploads()

    async def answer(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE})
        with suppress(ConnectionError):
            try:
                async with aclosing(self._lines(request)) as lines:
                    async for line in lines:
                        await response.prepare(request)
                        await response.write(line)
            except TocsinError as error:
                if not response.prepared:
                    response.set_status({_NoToken: 403, Stale: 409}.get(type(error), 400))
                    await response.prepare(request)
                await response.write(_line({"problem": str(error)}))
        return response

    async def _lines(self, request: web.Request) -> AsyncGenerator[bytes]:
        task = request.match_info["task"]
        if task == "upload":
            yield _line({"upload": await self._uploads.take(request.query.get("name", ""), request.content.iter_any())})
            return
        try:
            body = await request.clone(client_max_size=_LARGEST_REQUEST).read()
            given, asked = msgspec.json.decode(body, type=Line), msgspec.json.decode(body, type=_Asked)
        except web.HTTPRequestEntityTooLarge:
            raise TocsinError("the draft is too large") from None
        except (ValueError, RecursionError):
            raise TocsinError("the request is not one of the page's: reload it") from None
        if task != "try":
            yield _line(await self._answer(request, task, given, asked))
            return
        brief, supply = await self._home.brief(asked.which), await self._supply(request, asked)
        async with aclosing(self._trials.run(given, brief, supply)) as lines:
            async for line in lines:
                yield line

    async def _answer(self, request: web.Request, task: str, given: Line, asked: _Asked) -> Line:
        home, worker = self._home, self._worker
        if task == "about":
            return {"mayEdit": True, **await home.about()}
        if task == "prepare":
            await self._trials.prepare()
            return {}
        if task == "open":
            # First, so that a change while it is read makes the draft stale, and not the other way round.
            version = await asyncio.to_thread(home.version, asked.which) if isinstance(home, FileHome) else ""
            return {"version": version, **await worker.ask(task, given, await home.brief(asked.which))}
        if task == "save":
            return await self._save(request, given, asked)
        if task == "probe":
            return await worker.ask(task, given, await home.brief(asked.which), await self._supply(request, asked))
        if task in _OF_THE_DRAFT:
            return await worker.ask(task, given, await home.brief(asked.which))
        if task in _OF_NO_DRAFT:
            return await worker.ask(task, given)
        if task in _OF_A_TRIAL:
            return await self._trials.ask(task, given)
        raise TocsinError("this Tocsin does not know that request: reload the page")

    async def _supply(self, request: web.Request, asked: _Asked) -> Supply:
        if asked.upload:
            return self._uploads.supply(asked.upload, asked.subject)
        own = Address(*request.get_extra_info("sockname")[:2])
        supply = await self._home.supply(asked.which, str(own))
        if supply is None:
            raise TocsinError("there are no events: choose a file of them under Try")
        if isinstance(supply, FileSupply) and asked.subject:
            return msgspec.structs.replace(supply, subject=asked.subject)
        return supply

    async def _save(self, request: web.Request, given: Line, asked: _Asked) -> Line:
        home = self._home
        if not (isinstance(home, FileHome) and home.token):
            raise TocsinError("nothing is saved here: that takes tocsin run --watch --allow-save")
        if not home.is_token(request.headers.get(TOKEN_HEADER, "")):
            raise _NoToken("saving needs the token in the address that this run of Tocsin printed")

        async def edited(file: str) -> str:
            brief = msgspec.structs.replace(await home.brief(asked.which), file=file)
            return str((await self._worker.ask("save", given, brief))["file"])

        return await asyncio.shield(home.save(asked.which, asked.version, asked.file, edited))

    async def aclose(self) -> None:
        await self._worker.aclose()
        await self._trials.aclose()
        self._uploads.close()


def _line(value: Line) -> bytes:
    return msgspec.json.encode(value) + b"\n"
