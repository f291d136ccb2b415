import pytest
from pydantic import ValidationError

from tests.support.broker_tls import ref
from tests.support.brokers import entry
from tocsin.core.spec import all_faults, format_path
from tocsin.sources.registry import Sources

VALID = {
    "nats": {"url": "a:4222, tls://b", "subject": "a.*.>"},
    "jetstream": {"url": "nats://a", "subject": "a", "stream": "ORDERS"},
    "kafka": {"url": "a:9092,b", "topic": "t", "partition": "1", "version": "2.5.0"},
    "mqtt": {"url": "a:1883", "topic": "$share/g/+/#", "clientId": "c"},
    "amqp": {"url": "amqp://a", "exchangeName": "e", "exchangeType": "fanout"},
    "redis": {"hostAddress": "[::1]:6379", "channels": ["c"]},
    "redisStream": {"hostAddress": "a", "streams": ["s"]},
    "sqs": {"region": "eu-west-1", "queue": "q.fifo", "roleARN": "r"},
    "generic": {"url": "a:1", "config": "c"},
}
LOGIN = {"userSecret": ref("u"), "passwordSecret": ref("p")}


@pytest.mark.parametrize("kind", VALID)
def test_a_source_survives_the_trip_to_its_pod(kind):
    source = entry(kind, VALID[kind])
    assert entry(kind, source.model_dump(mode="json", exclude_unset=True)) == source
    assert source.singly == (kind != "sqs")


@pytest.mark.parametrize(
    ("kind", "changes", "expected"),
    [
        ("nats", {"url": "http://me:hunter2@a"}, "url: the address must start with nats://"),
        ("nats", {"url": "a:port"}, "url: not an address"),
        ("nats", {"subject": "a b"}, "subject: must be words"),
        ("nats", {"subject": "a.>.b"}, "subject: > can only be the last"),
        ("nats", {"auth": {"token": ref("t"), "nkey": ref("n")}}, "auth.nkey: has no effect, since token"),
        ("jetstream", {"stream": "a.b"}, "stream: String should match"),
        ("kafka", {"partition": ""}, "give consumerGroup, or partition"),
        ("kafka", {"partition": "first"}, "partition: Input should be a valid integer"),
        ("kafka", {"consumerGroup": {"groupName": "g"}}, "partition: has no effect"),
        ("kafka", {"url": "SASL_SSL://a:9092"}, "url: must be HOST:PORT"),
        ("kafka", {"topic": "a/b"}, "topic: must be 1 to 249"),
        ("kafka", {"config": "net: {MaxOpenRequests: 5}"}, "config: Value error, not supported yet"),
        ("kafka", {"sasl": {"mechanism": "GSSAPI", **LOGIN}}, "GSSAPI is not supported yet"),
        ("kafka", {"schemaRegistry": {"url": "http://r"}}, "schemaRegistry: has no effect unless jsonBody"),
        ("mqtt", {"topic": "a/#/b"}, "not a topic filter"),
        ("mqtt", {"topic": "a+"}, "not a topic filter"),
        ("amqp", {"urlSecret": ref("u")}, "url: give exactly one"),
        ("amqp", {"exchangeType": "topic"}, "routingKey: a topic exchange needs"),
        ("amqp", {"exchangeName": ""}, "exchangeName: give an exchange"),
        ("amqp", {"queueDeclare": {"arguments": "x-queue-type=quorum"}}, "must be YAML with a name"),
        ("redis", {"hostAddress": "redis://:hunter2@a/0"}, "give only HOST:PORT"),
        ("redis", {"namespace": "other"}, "namespace: has no effect"),
        ("redisStream", {"streams": []}, "streams: List should have at least 1"),
        ("sqs", {"waitTimeSeconds": 21}, "less than or equal to 20"),
        ("sqs", {"queue": "https://sqs.example.com/1/q"}, "queue: String should match"),
        ("sqs", {"sessionToken": ref("t")}, "sessionToken: needs accessKey"),
        ("generic", {"insecure": True, "certSecret": ref("c")}, "not both"),
    ],
)
def test_a_fault_is_named(kind, changes, expected):
    try:
        faults = [
            (one.path, one.message) for one in all_faults(Sources.model_validate({kind: {"e": VALID[kind] | changes}}))
        ]
    except ValidationError as error:
        faults = [(one["loc"], one["msg"]) for one in error.errors()]
    (fault,) = [f"{format_path(path)}: {message}" for path, message in faults]
    assert expected in fault
    assert "hunter2" not in fault


def test_connection_backoff_sets_the_waits_and_levels_off():
    def waits(**backoff):
        source = entry("mqtt", VALID["mqtt"] | {"connectionBackoff": backoff})
        return [round(source.retry_wait(failures, 0), 6) for failures in (1, 2, 3, 4, 1000)]

    assert waits(duration="10s", factor=2, steps=3) == [10, 20, 40, 40, 40]
    assert waits(duration="1m", factor=10, steps=100) == [60, 300, 300, 300, 300]
    assert waits(duration=5) == [0.1] * 5
