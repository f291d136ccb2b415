"""Against the requests that Argo Events makes of StorageGRID and takes from it."""

import json
from urllib.parse import urlencode
from xml.etree import ElementTree

from aiohttp import web

from tests.support.ports import free_port
from tests.support.receivers import WebServer
from tests.support.sources import Recorder, entry, secret, send
from tests.support.waiting import eventually
from tocsin.sources.http.services import hooks

URN = "urn:mysite:sns:::uploads"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def notification(key):
    record = {"eventName": "ObjectCreated:Put", "s3": {"object": {"key": key, "sequencer": "14D90402421461C7"}}}
    return {"Action": "Publish", "TopicArn": URN, "Version": "2010-03-31", "Message": {"Records": [record]}}


async def publish(port, fields):
    message = fields["Message"]
    text = message if isinstance(message, str) else json.dumps(message)
    return await send(port, urlencode(fields | {"Message": text}).encode(), FORM)


async def test_a_notification_is_answered_once_it_is_stored():
    port, wanted = free_port(), notification("in/a&b=c.csv")
    source = entry("storageGrid", webhook={"port": port, "endpoint": "/in"}, filter={"prefix": "in/", "suffix": ".csv"})
    async with Recorder().running(source) as bus:
        sent = [wanted, wanted, notification("out/a.csv"), wanted | {"Message": "StorageGRID Test Message"}]
        replies = [await publish(port, fields) for fields in sent]
        bus.bus_down = True
        assert [(await publish(port, wanted)).status, (await send(port)).status] == [503, 400]
    assert all(ElementTree.fromstring(reply.said).findtext(".//{*}MessageId") for reply in replies)
    assert (bus.data, len(bus.duplicates), len(bus.filtered)) == ([{"notification": wanted}], 1, 1)


async def test_it_adds_its_topic_to_the_bucket_and_keeps_the_others(monkeypatch):
    monkeypatch.setattr(hooks, "CHECK_SECONDS", 0.01)
    other = "<TopicConfiguration><Id>other</Id><Topic>urn:other</Topic></TopicConfiguration>"
    xml = f'<NotificationConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{other}</NotificationConfiguration>'
    held = {"/api/v3/org/endpoints": [], "/api/v3/org/containers/shop/notification": {"notification": xml}}

    def answer(request):
        assert request.headers["Authorization"] == "Bearer t"
        if request.method != "GET":
            (held[request.target].append if request.method == "POST" else held[request.target].update)(
                json.loads(request.body)
            )
        return web.json_response({"status": "success", "data": held[request.target]})

    async with WebServer(answer) as api:
        webhook = {"port": free_port(), "endpoint": "/in", "url": "https://hooks.example.com"}
        grid = {"apiURL": f"http://127.0.0.1:{api.port}/api/v3", "authToken": secret("token"), "bucket": "shop"}
        source = entry("storageGrid", webhook=webhook, topicArn=URN, events=["s3:ObjectCreated:*"], **grid)
        async with Recorder({"s/token": "t"}).running(source) as bus:
            await eventually(lambda: len(api.requests) >= 8)
            assert bus.warning == ""
            [endpoint], configuration = held.values()
            assert (endpoint["endpointURI"], endpoint["endpointURN"]) == ("https://hooks.example.com/in", URN)
            endpoint["endpointURI"] = "https://elsewhere.example.com"
            assert "another URL" in await eventually(lambda: bus.warning)
    event = "<Event>s3:ObjectCreated:*</Event>"
    ours = f"<TopicConfiguration><Id>example</Id><Topic>{URN}</Topic>{event}</TopicConfiguration>"
    assert configuration["notification"] == f"<NotificationConfiguration>{other}{ours}</NotificationConfiguration>"
    assert [request.method for request in api.requests if request.method != "GET"] == ["POST", "PUT"]
