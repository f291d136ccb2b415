"""The cloud and SFTP sources in one `tocsin run`, which is killed halfway."""

from contextlib import ExitStack

from tests.support.brokers import module_servers
from tests.support.cloud.feeds import CLOUD_FEEDS
from tests.support.cloud.servers import MINIO_PASSWORD, MINIO_USER, Minio, OpenSsh
from tests.support.sources import SERVER_SECRETS, secret
from tests.support.tocsin import Sink, Tocsin, dependencies, manifest
from tests.support.waiting import eventually

servers = module_servers()


async def test_each_reaches_a_trigger_and_nothing_is_lost_or_repeated_over_a_crash(servers, tmp_path):
    feeds = {kind.lower(): await feed(servers).prepare() for kind, feed in CLOUD_FEEDS.items()}
    entries = {feed.kind: {name: {"jsonBody": True, **feed.fields()}} for name, feed in feeds.items()}
    with ExitStack() as stack:
        sink, minio, sshd = map(stack.enter_context, (Sink(), Minio(tmp_path / "minio"), OpenSsh(tmp_path / "sshd")))
        minio.s3.create_bucket(Bucket="reports")
        (folder := tmp_path / "outgoing").mkdir()
        bucket = {"endpoint": f"127.0.0.1:{minio.port}", "insecure": True, "bucket": {"name": "reports"}}
        entries["minio"] = {"minio": bucket | {"accessKey": secret("access"), "secretKey": secret("secret")}}
        login = {"address": secret("address"), "username": secret("username"), "sshKeySecret": secret("key")}
        files = {"eventType": "CREATE", "watchPathConfig": {"directory": str(folder), "pathRegexp": "."}}
        entries["sftp"] = {"sftp": login | files | {"hostKey": secret("host"), "pollIntervalDuration": "100ms"}}
        values = SERVER_SECRETS | sshd.secrets | {"s/access": MINIO_USER, "s/secret": MINIO_PASSWORD}
        secrets = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}
        secrets["stringData"] = {name.removeprefix("s/"): value for name, value in values.items()}
        names = [*feeds, "minio", "sftp"]
        calls = [
            {"name": one, "conditions": one, "http": {"url": f"{sink.url}/{one}", "payloadFrom": one}} for one in names
        ]
        sensor = manifest(
            "Sensor", "all", dependencies=dependencies(*names), triggers=[{"template": one} for one in calls]
        )
        source = manifest("EventSource", "src", **entries)
        tocsin = Tocsin(tmp_path, secrets, source, sensor, env=feeds["pubsub"].environment)

        async def send(number):
            for feed in feeds.values():
                await feed.send_json(number)
            minio.s3.put_object(Bucket="reports", Key=f"{number}", Body=b"")
            (folder / f"{number}").touch()

        def firings():
            return {name: len({call.id for call in sink.to(f"/{name}")}) for name in names}

        with tocsin:
            await send(1)
            await eventually(lambda: firings() == dict.fromkeys(names, 1))
            tocsin.kill()
        await send(2)
        with tocsin:
            await eventually(lambda: min(firings().values()) >= 2)
            await send(3)
            await eventually(lambda: min(firings().values()) >= 3)
        assert (firings(), tocsin.process.returncode) == (dict.fromkeys(names, 3), 0)
    assert "Traceback" not in tocsin.log.read_text()
