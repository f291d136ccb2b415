"""The hook APIs of Git hosts and Stripe, faked at the wire from their makers' references."""

import asyncio
import itertools
import re
from collections import defaultdict
from urllib.parse import unquote

from aiohttp import web

from tests.support.ports import free_port

PAGE = 2


class HookApi:
    """`hooks` holds the hooks by path, and `calls` each request's method and path."""

    paths = ""
    update_method = "PUT"
    credential = ("Authorization", "Bearer api-token")
    id_field = "id"

    def __init__(self):
        self.hooks, self.calls = defaultdict(list), []
        # The status for requests whose path holds the key.
        self.failing, self.failure_headers = {}, {}
        # Set to a Barrier to make that many creations overlap.
        self.race = None
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._numbers = itertools.count(8)

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def add(self, path, fields):
        hook = self.identity(next(self._numbers)) | fields
        self.hooks[path].append(hook)
        return hook

    def count(self, method):
        return sum(called == method for called, _ in self.calls)

    def identity(self, number):
        return {"id": number}

    def with_url(self, url):
        return {"url": url}

    def refuses(self, path, fields):
        return False

    def page(self, request, items):
        number = int(request.query.get("page", 1))
        more = len(items) > number * PAGE
        links = [f'<{request.url.update_query(page=1)}>; rel="first"']
        links += [f'<{request.url.update_query(page=number + 1)}>; rel="next"'] * more
        return web.json_response(items[(number - 1) * PAGE : number * PAGE], headers={"Link": ", ".join(links)})

    async def fields(self, request):
        assert request.content_type == "application/json"
        return await request.json()

    async def _handle(self, request):
        path = request.rel_url.raw_path
        self.calls.append((request.method, path))
        for part, status in self.failing.items():
            if part in path:
                return web.Response(
                    status=status, headers=self.failure_headers, text=f"refused: {await request.text()}"
                )
        return await self.answer(request, path)

    async def answer(self, request, path):
        name, value = self.credential
        if request.headers.get(name) != value:
            return web.Response(status=401)
        if not (match := re.fullmatch(rf"({self.paths})(?:/(?P<id>[^/]+))?", path)):
            return web.Response(status=404)
        if match["id"]:
            return await self._change(request, self.hooks[match[1]], unquote(match["id"]))
        if request.method == "GET":
            return self.page(request, self.hooks[path])
        fields = await self.fields(request)
        if self.race:
            await asyncio.wait_for(self.race.wait(), 20)
        if self.refuses(path, fields):
            return web.json_response({"message": "Validation Failed"}, status=422)
        return web.json_response(self.add(path, fields), status=201)

    async def _change(self, request, hooks, hook_id):
        hook = next((hook for hook in hooks if str(hook[self.id_field]) == hook_id), None)
        if hook and request.method == "DELETE":
            hooks.remove(hook)
            return web.Response(status=204)
        if hook and request.method == self.update_method:
            hook.update(await self.fields(request))
            return web.json_response(hook)
        return web.Response(status=404)


class GithubApi(HookApi):
    paths = r"/api/v3/(?:repos/[^/]+|orgs)/[^/]+/hooks"
    update_method = "PATCH"
    # The claim of each request for an installation's token.
    claims = ()

    def with_url(self, url):
        return {"config": {"url": url}}

    def refuses(self, path, fields):
        return any(hook["config"]["url"] == fields["config"]["url"] for hook in self.hooks[path])

    async def answer(self, request, path):
        if (request.method, path) == ("POST", "/api/v3/app/installations/22/access_tokens"):
            self.claims += (request.headers["Authorization"].removeprefix("Bearer "),)
            return web.json_response({"token": "api-token"}, status=201)
        return await super().answer(request, path)


class GitlabApi(HookApi):
    paths = r"/api/v4/(?:projects|groups)/[^/]+/hooks"
    credential = ("PRIVATE-TOKEN", "api-token")


class BitbucketApi(HookApi):
    paths = r"/2\.0/repositories/[^/]+/[^/]+/hooks"
    id_field = "uuid"

    def identity(self, number):
        return {"uuid": f"{{{99 - number}-uuid}}", "created_at": f"2026-01-05T00:00:00.{number:06}Z"}

    def page(self, request, items):
        start = int(request.query.get("cursor", 0))
        more = {"next": str(request.url.update_query(cursor=start + PAGE))} if len(items) > start + PAGE else {}
        return web.json_response({"values": items[start : start + PAGE]} | more)


class BitbucketServerApi(HookApi):
    """Repositories and pull requests are listed as hooks are, so `add` makes them too."""

    paths = r"/rest/api/1\.0/projects/[^/]+/repos(?:/[^/]+/(?:webhooks|commits/[^/]+/pull-requests))?"

    def page(self, request, items):
        start = int(request.query.get("start", 0))
        more = {"isLastPage": False, "nextPageStart": start + PAGE} if len(items) > start + PAGE else {}
        return web.json_response({"values": items[start : start + PAGE], "isLastPage": True} | more)


class StripeApi(HookApi):
    paths = "/v1/webhook_endpoints"
    update_method = "POST"

    def identity(self, number):
        # Made in one second, and the later sorts first.
        return {"id": f"we_{99 - number}", "created": 1767571200}

    async def fields(self, request):
        form = await request.post()
        return {"url": form["url"], "enabled_events": form.getall("enabled_events[]")}

    def page(self, request, items):
        items = items[::-1]
        after = request.query.get("starting_after")
        start = [item["id"] for item in items].index(after) + 1 if after else 0
        return web.json_response({"data": items[start : start + PAGE], "has_more": len(items) > start + PAGE})
