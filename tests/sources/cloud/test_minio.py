import asyncio
import uuid

import pytest

from tests.support.brokers import failure_of
from tests.support.cloud.servers import MINIO_PASSWORD, MINIO_USER, Minio
from tests.support.sources import Recorder, entry, secret
from tests.support.waiting import eventually
from tocsin.sources import relay
from tocsin.sources.cloud import minio

SECRETS = {"s/access": MINIO_USER, "s/secret": MINIO_PASSWORD}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as started:
        yield started


class Bucket:
    def __init__(self, server):
        self.server, self.name = server, f"b{uuid.uuid4().hex[:12]}"
        server.s3.create_bucket(Bucket=self.name)

    def source(self, **fields):
        where = {"endpoint": f"127.0.0.1:{self.server.port}", "insecure": True, "bucket": {"name": self.name}}
        return entry("minio", **where | {"accessKey": secret("access"), "secretKey": secret("secret")} | fields)

    def put(self, *keys):
        for key in keys:
            self.server.s3.put_object(Bucket=self.name, Key=key, Body=b"content")


@pytest.fixture
def bucket(server):
    return Bucket(server)


def changes(bus):
    records = [record for data in bus.data for record in data["notification"]]
    return [(record["eventName"].removeprefix("s3:Object"), record["s3"]["object"]["key"]) for record in records]


async def test_creations_and_removals_that_pass_the_filter(bucket):
    source = bucket.source(filter={"prefix": "in/", "suffix": ".csv"}, metadata={"a": "b"})
    async with Recorder(SECRETS).running(source) as bus:
        bucket.put("out/a.csv", "in/a.txt", "in/a.csv", "in/a.csv")
        bucket.server.s3.delete_object(Bucket=bucket.name, Key="in/a.csv")
        await bus.received(3)
    assert changes(bus) == [("Created:Put", "in/a.csv")] * 2 + [("Removed:Delete", "in/a.csv")]
    assert (bus.data[0]["metadata"], bus.failures) == ({"a": "b"}, [])


async def test_objects_written_while_it_was_away_are_found_and_none_is_sent_twice(bucket):
    bus, source, odd = Recorder(SECRETS), bucket.source(events=["s3:ObjectCreated:Put"]), "é +%20/b.csv"
    async with bus.running(source):
        before = bus.saved
        bucket.put(odd)
        await bus.received(1)
    bucket.put("while away")
    async with bus.running(source):
        await bus.received(2)
    assert (changes(bus), bus.duplicates) == ([("Created:Put", odd), ("Created:Put", "while away")], [])
    # As after a crash: what was heard of is now found, under the same ID.
    bus.saved = before
    async with bus.running(source):
        await eventually(lambda: len(bus.duplicates) == 2)
    assert len(bus.events) == 2


async def test_the_place_moves_on_only_past_what_the_bus_has(bucket, monkeypatch):
    monkeypatch.setattr(minio, "SAVE_SECONDS", 0.05)
    monkeypatch.setattr(minio, "_OVERLAP", 0)
    monkeypatch.setattr(relay, "MAX_HELD", 2)
    async with Recorder(SECRETS).running(bucket.source()) as bus:
        bus.gate.clear()
        bucket.put(*"abcd")
        await eventually(lambda: bus.reasons == ["overflow"] * 2)
        bus.gate.set()
        await bus.received(4)
        await eventually(lambda: bus.saved["recent"] == {} and bus.saved["since"] > 0)
    assert sorted(key for _, key in changes(bus)) == list("abcd")


async def test_it_says_why_it_cannot_listen_and_reconnects(bucket):
    source = bucket.source()
    assert "403 (SignatureDoesNotMatch)" in await failure_of(source, SECRETS | {"s/secret": "wrong"})
    assert "NoSuchBucket" in await failure_of(bucket.source(bucket={"name": "missing"}), SECRETS)
    async with Recorder(SECRETS).running(source) as bus:
        await asyncio.to_thread(bucket.server.kill)
        await eventually(lambda: bus.failures and "connection refused" in str(bus.failures[-1]))
        await asyncio.to_thread(bucket.server.start)
        bucket.put("after")
        await bus.received(1)


@pytest.mark.parametrize(("events", "gaps"), [([], 1), (["s3:ObjectCreated:*"], 0)])
async def test_an_absence_is_counted_if_removals_could_be_missed(bucket, events, gaps):
    bus = Recorder(SECRETS)
    for _ in range(2):
        async with bus.running(bucket.source(events=events)):
            pass
    assert len(bus.drops) == gaps
