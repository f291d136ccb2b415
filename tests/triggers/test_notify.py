"""Through the real Apprise, to its generic JSON service."""

import pytest
from aiohttp import web
from apprise.plugins import pagerduty

from tests.support.actions import failure_of, firing_of, item, perform, performing
from tests.support.broker_tls import ref
from tests.support.receivers import WebServer

BLOCK = {
    "notify": {"urlsSecret": ref("urls"), "title": "Disk", "severity": "warning", "parameters": [item("body", "text")]}
}


async def test_a_retry_goes_only_to_the_services_that_were_not_reached():
    async with WebServer() as good, WebServer(lambda _: web.Response(status=500)) as bad:
        urls = f"\ufeff# on call\r\njson://127.0.0.1:{good.port}/\r\n\r\njson://u:s3cret@127.0.0.1:{bad.port}/\r\n"
        async with performing(BLOCK, {"login/urls": urls}) as performer:
            failure = await failure_of(performer.perform(firing := firing_of({"text": "<b>é\\n"})))
            assert str(failure) == "the message did not reach URL 2 (JSON)"
            assert ("500" in failure.reply, "s3cret" in failure.reply) == (True, False)
            bad.answer = good.answer
            await performer.perform(firing)
    assert (len(good.requests), len(bad.requests)) == (1, 2)
    assert {"title": "Disk", "message": "<b>é\\n", "type": "warning"}.items() <= good.requests[0].json.items()


@pytest.mark.parametrize(("urls", "said"), [("nosuch://s3cret", "URL 1 of urlsSecret"), ("# none", "holds no URL")])
async def test_urls_at_fault_are_not_quoted(urls, said):
    message = str(await failure_of(perform(BLOCK, firing_of({"text": "x"}), {"login/urls": urls})))
    assert (said in message, "s3cret" in message) == (True, False)


async def test_a_success_resolves_the_pagerduty_incident_with_its_title(monkeypatch):
    """As docs/recipes.md says."""
    secrets = {"login/urls": "pagerduty://integration@key?action=map"}
    async with WebServer(lambda _: web.Response(status=202)) as server:
        for region in pagerduty.PAGERDUTY_API_LOOKUP:
            monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, f"http://127.0.0.1:{server.port}/")
        for title, severity in [("a is down", "failure"), ("b is down", "failure"), ("a is down", "success")]:
            block = {"notify": BLOCK["notify"] | {"title": title, "severity": severity}}
            await perform(block, firing_of({"text": severity}), secrets)
    first, other, last = (request.json for request in server.requests)
    assert [each["event_action"] for each in (first, other, last)] == ["trigger", "trigger", "resolve"]
    assert first["dedup_key"] == last["dedup_key"] != other["dedup_key"]
