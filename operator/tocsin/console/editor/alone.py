"""The page with nothing running, for `tocsin console PATH`."""

from collections.abc import Sequence

from aiohttp import web

from tocsin.console.editor.file_home import FileHome
from tocsin.console.editor.routes import Editor
from tocsin.console.protocol import CONTENT_TYPE
from tocsin.console.site import site
from tocsin.resources.loading.manifests import Manifests, load
from tocsin.resources.loading.watching import WatchedManifests


class FreshManifests:
    """The files as they are now. A Sensor with faults can be opened too, to mend it."""

    def __init__(self, paths: Sequence[str], recursive: bool) -> None:
        self._paths, self._recursive, self._stamps = paths, recursive, WatchedManifests(paths, recursive).stamps
        self._loaded: tuple[object, Manifests] = (None, Manifests())

    def __call__(self) -> Manifests:
        if (stamps := self._stamps()) != self._loaded[0]:
            self._loaded = (stamps, load(self._paths, cross_check=False, recursive=self._recursive))
        return self._loaded[1]


def editor_app(home: FileHome) -> web.Application:
    async def answer(_: web.Request) -> web.StreamResponse:
        problem = b'{"problem":"nothing runs here: this console only edits files"}\n'
        return web.Response(status=503, body=problem, content_type=CONTENT_TYPE)

    return site(answer, Editor(home))
