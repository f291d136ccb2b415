"""Against the requests that the documentation of Gerrit's webhooks plugin gives."""

import json

from aiohttp import web

from tests.support.ports import free_port
from tests.support.receivers import WebServer
from tests.support.sources import Recorder, entry, faults_in, secret, send
from tests.support.waiting import eventually
from tocsin.net.auth import basic_authorization
from tocsin.sources.http.services import hooks

EVENT = {"type": "patchset-created", "change": {"project": "acme/shop", "number": 7}, "eventCreatedOn": 1767607200}
REMOTES = "/a/config/server/webhooks~projects/acme%2Fshop/remotes/"
AUTH = {"username": secret("user"), "password": secret("password")}


async def test_an_event_is_stored_once_and_a_token_is_enforced():
    port, token = free_port(), {"Authorization": "Bearer t"}
    source = entry("gerrit", webhook={"port": port, "endpoint": "/in", "authSecret": secret("token")})
    async with Recorder({"s/token": "t"}).running(source) as bus:
        sent = [(EVENT, None), (EVENT, token), (EVENT, token), (EVENT | {"eventCreatedOn": 1}, token), (b"text", token)]
        assert [(await send(port, *one)).status for one in sent] == [401, 200, 200, 200, 400]
    assert (len(bus.events), bus.data[0].keys(), bus.data[0]["body"]) == (2, {"headers", "body"}, EVENT)


async def test_the_hook_is_written_when_it_differs_and_one_projects_failure_spares_the_rest(monkeypatch):
    monkeypatch.setattr(hooks, "FIRST_RETRY_SECONDS", 0.01)
    remotes = {"ours": {"url": "https://old.example.com"}}

    def answer(request):
        if not request.target.startswith(REMOTES) or request.headers["Authorization"] != basic_authorization("u", "p"):
            return web.Response(status=404)
        if request.method == "PUT":
            given = json.loads(request.body)
            remotes[request.target.removeprefix(REMOTES)] = {name: given[name] for name in given if name.islower()}
        return web.Response(text=")]}'\n" + json.dumps(remotes))

    async with WebServer(answer) as api:
        webhook = {"port": free_port(), "endpoint": "/in", "url": "https://hooks.example.com"}
        hook = {"hookName": "ours", "events": ["patchset-created"], "maxTries": 9, "projects": ["missing", "acme/shop"]}
        source = entry("gerrit", webhook=webhook, gerritBaseURL=f"http://127.0.0.1:{api.port}/", auth=AUTH, **hook)
        async with Recorder({"s/user": "u", "s/password": "p"}).running(source) as bus:
            await eventually(lambda: len(api.requests) >= 7)
    wanted = {"url": "https://hooks.example.com/in", "events": ["patchset-created"], "ssl_verify": True, "max_tries": 9}
    assert (remotes, [request.method for request in api.requests].count("PUT")) == ({"ours": wanted}, 1)
    assert "missing/remotes/ got HTTP 404" in bus.warning


def test_registering_needs_its_fields():
    webhook = {"port": 1, "endpoint": "/", "url": "https://hooks.example.com"}
    assert "hookName: is needed" in faults_in({"gerrit": {"a": {"webhook": webhook, "auth": AUTH}}})
