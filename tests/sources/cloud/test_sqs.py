import json

from tests.support.broker_tls import ref
from tests.support.brokers import SqsFeed, failure_of, module_servers
from tests.support.sources import Recorder
from tests.support.waiting import eventually
from tocsin.sources.cloud import sqs

servers = module_servers()


async def test_attributes_are_as_argo_gives_them_and_the_id_is_the_messages(servers):
    feed = await SqsFeed(servers).prepare()
    attributes = {"n": {"DataType": "Number", "StringValue": "1"}, "b": {"DataType": "Binary", "BinaryValue": b"\xff"}}
    sent = await feed.send(b"1", MessageAttributes=attributes)
    async with Recorder().running(feed.source(queueAccountId="123456789012")) as bus:
        (data,) = await bus.received(1)
    empty = dict.fromkeys(["BinaryListValues", "BinaryValue", "StringListValues", "StringValue"])
    assert data["messageAttributes"] == {
        "n": empty | attributes["n"],
        "b": empty | {"DataType": "Binary", "BinaryValue": "/w=="},
    }
    assert bus.ids == [data["messageId"]] == sent


async def test_with_dlq_a_bad_message_is_left_for_the_redrive_policy(servers, monkeypatch):
    monkeypatch.setattr(sqs, "VISIBILITY", 1)
    dead = await SqsFeed(servers).prepare()
    policy = {"deadLetterTargetArn": f"arn:aws:sqs:us-east-1:123456789012:{dead.name}", "maxReceiveCount": 1}
    feed = await SqsFeed(servers).prepare(RedrivePolicy=json.dumps(policy))
    await feed.send(b"not JSON")
    async with Recorder().running(feed.source(dlq=True)) as bus:
        await eventually(dead.unacknowledged, "the dead letter")
    assert bus.reasons == ["bad_message"]


async def test_a_message_stays_hidden_from_other_replicas_while_the_bus_is_away(servers, monkeypatch):
    monkeypatch.setattr(sqs, "VISIBILITY", 9)
    feed = await SqsFeed(servers).prepare()
    async with Recorder().running(feed.source()) as holder:
        holder.bus_down = True
        await feed.send_json(1)
        await eventually(lambda: holder.refused)
        async with Recorder().running(feed.source()) as other:
            # Its waits between 22 tries add up to more than ten seconds.
            await eventually(lambda: holder.refused >= 22)
    assert (other.events, holder.failures) == ([], [])


async def test_temporary_keys_are_used_and_a_missing_queue_is_named(servers):
    feed = SqsFeed(servers)
    source = feed.source(accessKey=ref("username"), secretKey=ref("password"), sessionToken=ref("token"))
    assert await failure_of(source, servers.pki.secrets) == f"SQS queue {feed.name}: login has no key token"
    failure = await failure_of(source, servers.pki.secrets | {"login/token": "t"})
    assert failure.startswith(
        f"SQS queue {feed.name}: AWS refused GetQueueUrl: AWS.SimpleQueueService.NonExistentQueue"
    )
