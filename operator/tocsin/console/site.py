"""The page's files, and who may ask: only this machine's own programs, and the page itself."""

from collections.abc import Awaitable, Callable
from ipaddress import ip_address
from pathlib import Path
from traceback import extract_tb
from typing import Protocol

import structlog
from aiohttp import web
from yarl import URL

from tocsin.console.protocol import COMMAND_HEADER, CONTENT_TYPE, LARGEST_EVENT

log = structlog.get_logger()

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_STATIC = Path(__file__).with_name("static")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
# A key is asked for in the address, and may be as long as an event. Browsers send no more than this.
_LIMITS = {"max_line_size": 2 << 20}
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class EditorRoutes(Protocol):
    async def answer(self, request: web.Request) -> web.StreamResponse: ...

    async def aclose(self) -> None: ...


def site(answer: Handler, editor: EditorRoutes | None = None) -> web.Application:
    """A pod has no editor."""
    app = web.Application(middlewares=[_guard, _log_faults], client_max_size=LARGEST_EVENT, handler_args=_LIMITS)
    app.add_routes([web.get("/", _page), web.static("/static", _STATIC), web.route("*", "/api/{route}", answer)])
    app.add_routes([web.post("/editor/{task}", editor.answer if editor else _no_editor)])
    if editor:
        app.on_cleanup.append(lambda _: editor.aclose())
    app.on_response_prepare.append(_add_headers)
    return app


async def _page(_: web.Request) -> web.StreamResponse:
    return web.FileResponse(_STATIC / "index.html")


async def _no_editor(request: web.Request) -> web.StreamResponse:
    if request.match_info["task"] == "about":
        return web.Response(body=b'{"mayEdit":false}\n', content_type=CONTENT_TYPE)
    problem = b'{"problem":"a pod edits and tries nothing: use tocsin console -n NAMESPACE"}\n'
    return web.Response(status=404, body=problem, content_type=CONTENT_TYPE)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-store" if request.path.startswith(("/api/", "/editor/")) else "no-cache"


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    headers = request.headers
    if not _is_our_host(request):
        raise web.HTTPForbidden(text="the console answers only to localhost and to its own IP address\n")
    is_foreign = headers.get("Origin", f"http://{request.host}") != f"http://{request.host}"
    is_foreign |= request.path != "/" and headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if is_foreign:
        raise web.HTTPForbidden(text="the console does not answer pages of other origins\n")
    if request.method not in ("GET", "HEAD") and COMMAND_HEADER not in headers:
        raise web.HTTPForbidden(text=f"a command needs the header {COMMAND_HEADER}\n")
    return await handler(request)


@web.middleware
async def _log_faults(request: web.Request, handler: Handler) -> web.StreamResponse:
    """aiohttp's own report of these would be shown at debug level only."""
    try:
        return await handler(request)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:
        # Where it happened, but not its words, which could quote an event.
        frames = reversed(extract_tb(error.__traceback__, limit=-5))
        origin = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        log.error(
            "the console failed to answer: please report this",
            route=request.path,
            cause=type(error).__name__,
            origin=origin,
        )
        raise


def _is_our_host(request: web.Request) -> bool:
    """Any other name could be one that a web page has pointed at this machine. Any port will do: forwards change it."""
    try:
        name = URL(f"http://{request.host}").host or ""
        if name == "localhost":
            return True
        address = ip_address(name)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified or name == request.get_extra_info("sockname", ("",))[0]
