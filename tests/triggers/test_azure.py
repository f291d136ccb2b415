import pytest

from tests.support.actions import failure_of, firing_of, performing
from tests.support.cloud import amqp_server as amqp
from tests.support.cloud.azure import AzureMessaging

LOGIN = {"connectionString": {"name": "s", "key": "text"}, "payloadFrom": "a"}
each_target = pytest.mark.parametrize(
    "template",
    [
        {"azureEventHubs": LOGIN | {"hubName": "out"}},
        {"azureServiceBus": LOGIN | {"queueName": "out"}},
        {"azureServiceBus": LOGIN | {"topicName": "out", "subscriptionName": "unused"}},
    ],
    ids=["hub", "queue", "topic"],
)


@pytest.fixture
def server():
    started = AzureMessaging().start()
    started.queues["out"], started.hubs["out"] = [], {"0": []}
    yield started
    started.stop()


@each_target
async def test_a_message_has_the_payload_and_the_firings_id(server, template):
    firing = firing_of({"text": "x" * 100_000})
    async with performing(template, {"s/text": server.connection_string()}) as performer:
        await performer.perform(firing)
        too_large = await failure_of(performer.perform(firing_of({"text": "x" * amqp.LARGEST_MESSAGE})))
    [(entity, message)] = server.sent
    assert (entity, message[amqp.PROPERTIES][0]) == ("out", firing.id)
    assert message[amqp.DATA] == b'{"text":"%s"}' % (b"x" * 100_000)
    assert "larger than it takes" in str(too_large)


@each_target
async def test_a_wrong_key_is_named(server, template):
    async with performing(template, {"s/text": server.connection_string(key="wrong")}) as performer:
        assert str(await failure_of(performer.perform(firing_of()))).endswith("the credentials were refused")
