"""The generated configuration and credentials on a real nats-server, and the operator's work inside the bus."""

import asyncio
import base64
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.chart import of_kind, one
from tests.support.ports import free_port
from tests.support.resources import managed_bus, sensor
from tests.support.servers import NatsServer
from tocsin.bus.address import BusAddress
from tocsin.bus.deeds import Deeds
from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.clients.kubernetes import Kubernetes
from tocsin.controller.bus import objects as bus_objects
from tocsin.controller.bus.credentials import CA_LIFETIME, CERTIFICATE_LIFETIME, credentials_for
from tocsin.controller.bus.streams import Streams
from tocsin.controller.loop.directory import Directory
from tocsin.controller.names import COMPONENT, OWNER_UID, BusNames, Key, Owner
from tocsin.controller.settings import Settings
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity
from tocsin.core.times import HOUR
from tocsin.resources.loading.validation import check
from tocsin.resources.models.lasting import LastingState
from tocsin.runtime.lasting.claiming import claim_state

OWNER = Owner(Key("EventBus", "shop", "default"), "u-1")
NAMES = BusNames(OWNER.key)
NOW = datetime.now(UTC)


def spec(**settings):
    return check(managed_bus(replicas=1, **settings))[0].spec.managed


def server_with(credentials, folder):
    children = bus_objects.desired(spec(settings="max_memory_store: 1MB"), OWNER, credentials, Settings("tocsin:1"))
    for name, value in of_kind(children, "Secret")[1]["data"].items():
        (folder / name).write_bytes(base64.b64decode(value))
    config = one(children, "ConfigMap")["data"]["nats.conf"].replace(bus_objects.CONFIG_FOLDER, str(folder))
    # The test's server has a folder and ports of its own.
    (folder / "nats.conf").write_text(config.replace(f'store_dir: "{bus_objects.DATA_FOLDER}"', ""))
    return NatsServer(folder / "data", "-c", folder / "nats.conf", "-m", free_port())


def address(server, **settings):
    return bus_objects.address_of(spec(**settings), NAMES).model_copy(update={"url": f"nats://localhost:{server.port}"})


class Client(JetStreamBus):
    def __init__(self, server, data):
        super().__init__(address(server), self)
        self.read = lambda ref: data[ref.key]

    async def __aenter__(self):
        await self.connect()
        await self.ensure_stream()
        return self

    async def __aexit__(self, *_):
        await self.close()


def test_credentials_hold_still_until_a_third_of_their_life_is_left():
    first = credentials_for(NAMES.host, {}, NOW)
    assert credentials_for(NAMES.host, first.server_data, NOW + CERTIFICATE_LIFETIME * 0.66) == first
    renewed = credentials_for(NAMES.host, first.server_data, NOW + CERTIFICATE_LIFETIME * 0.67)
    assert renewed.root_data == first.root_data
    assert renewed.certificate != first.certificate
    assert renewed.key != first.key


@pytest.mark.parametrize("damage", [{"tls.crt": "junk"}, {"tls.key": ""}, {"ca.crt": "junk"}])
def test_a_damaged_certificate_is_made_again_from_the_same_ca(damage):
    first = credentials_for(NAMES.host, {}, NOW)
    mended = credentials_for(NAMES.host, first.server_data | damage, NOW)
    assert (mended.password, mended.ca_key) == (first.password, first.ca_key)
    assert all(mended.server_data[key].startswith("-----BEGIN") for key in damage)


def test_a_secret_restored_into_another_namespace_gets_a_certificate_for_its_new_name():
    first = credentials_for(NAMES.host, {}, NOW)
    assert credentials_for("elsewhere.svc", first.server_data, NOW).certificate != first.certificate


async def test_servers_and_clients_may_see_a_renewed_ca_in_any_order(tmp_path):
    ancient = credentials_for(NAMES.host, {}, NOW - CA_LIFETIME * 0.67)
    old = credentials_for(NAMES.host, ancient.server_data, NOW - timedelta(days=500))
    new = credentials_for(NAMES.host, old.server_data, NOW)
    assert ancient.ca_certificate == old.ca_certificate != new.ca_certificate
    assert old.certificate != new.certificate
    for servers, clients in [(old, new), (new, old)]:
        with server_with(servers, tmp_path) as server:
            async with Client(server, bus_objects.client_data(clients)) as bus:
                assert bus.max_payload > 8_000_000


async def test_the_server_wants_the_password_and_clients_want_its_ca(tmp_path):
    ours = credentials_for(NAMES.host, {"password": 'any "text" $HOME é'}, NOW)
    right, wrong = bus_objects.client_data(ours), bus_objects.client_data(credentials_for(NAMES.host, {}, NOW))
    with server_with(ours, tmp_path) as server:
        async with Client(server, right):
            pass
        for key, saying in [("client-auth", "refused the credentials"), ("ca.crt", "not trusted")]:
            with pytest.raises(BusUnavailable, match=saying):
                await Client(server, right | {key: wrong[key]}).connect()


def later(hours):
    return lambda: wall_clock() + hours * HOUR


async def test_named_state_is_kept_while_it_is_held_or_wanted_and_then_for_its_retention(tmp_path, cluster):
    credentials = credentials_for(NAMES.host, {}, NOW)
    data, namespace = bus_objects.client_data(credentials), cluster.namespace()
    sensors = f"/apis/tocsin.dev/v1alpha1/namespaces/{namespace}/sensors"
    heir = cluster.post(sensors, sensor("heir", state={"id": "held"}))["metadata"]["uid"]
    cluster.post(sensors, sensor("asleep", state={"id": "wanted"}, suspend=True))
    with server_with(credentials, tmp_path) as server:
        async with Client(server, data) as bus, Kubernetes(cluster.kubeconfig) as api:

            async def begin(name, uid, **state):
                owner = Identity("Sensor", name, namespace, uid)
                claim = await claim_state(bus, owner, LastingState(**state), asyncio.Event(), lambda: None)
                await bus.journal(claim.identity).ensure()

            for name in ("held", "wanted", "left"):
                await begin(name, name, id=name, retain="3h")
            await begin("plain", "plain")
            await begin("heir", heir, id="held")
            everything = {"held", "wanted", "left", "plain"}
            for hours, kept in [
                (0, everything),
                (2, everything - {"plain"}),
                (4, {"held", "wanted"}),
                (900, {"held", "wanted"}),
            ]:
                await Streams(api, Directory(), clock=later(hours)).tend(namespace, address(server), data)
                assert await bus.stored_uids() == kept
            assert not any(deed.uid in ("left", "plain") for deed in await Deeds(bus).of_namespace(namespace))


async def test_tending_updates_the_stream_and_sweeps_up_only_after_what_is_surely_gone(tmp_path, cluster):
    credentials = credentials_for(NAMES.host, {}, NOW)
    data, namespace = bus_objects.client_data(credentials), cluster.namespace()
    alive = cluster.post(f"/apis/tocsin.dev/v1alpha1/namespaces/{namespace}/sensors", sensor())["metadata"]["uid"]
    orphan = {"name": "orphan", "labels": {OWNER_UID: "orphaned"}}
    cluster.post(
        f"/api/v1/namespaces/{namespace}/pods",
        {"metadata": orphan, "spec": {"containers": [{"name": "c", "image": "i"}]}},
    )
    owners = {alive: namespace, "orphaned": namespace, "local": namespace, "guest": "other", "deleted": namespace}
    with server_with(credentials, tmp_path) as server:
        async with Client(server, data) as bus, Kubernetes(cluster.kubeconfig) as api:
            for uid, home in owners.items():
                await bus.journal(Identity("Sensor", "ci", home, uid)).ensure()
            # As just after the operator starts, the watches have told of nothing yet.
            streams = Streams(api, Directory())
            await streams.tend(namespace, address(server, streamConfig="maxMsgs: 77"), data)
            assert await bus.stored_uids() == set(owners)
            await Streams(api, Directory(), clock=later(1)).tend(
                namespace, address(server, streamConfig="maxMsgs: 77"), data
            )
            assert await bus.stored_uids() == set(owners) - {"deleted"}
            assert (await bus.events.info())["config"]["max_msgs"] == 77

            await streams.tend(namespace, address(server), data)
            assert (await bus.events.info())["config"]["max_msgs"] == -1

            # A pool's pod goes on running a deleted member until it hears of that.
            labels = {OWNER_UID: "pool", COMPONENT: "sensorpool"}
            pod = {
                "metadata": {"name": "pool", "labels": labels},
                "spec": {"containers": [{"name": "c", "image": "i"}]},
            }
            cluster.post(f"/api/v1/namespaces/{namespace}/pods", pod)
            stored = {"metadata": {"name": "members", "labels": labels}, "data": {"a.json": '{"uid":"mounted"}'}}
            cluster.post(f"/api/v1/namespaces/{namespace}/configmaps", stored)
            for uid in ("mounted", "reported", "left"):
                await bus.journal(Identity("Sensor", "ci", namespace, uid)).ensure()
            for grace, kept in [(300, {"mounted", "reported", "left"}), (-1, {"mounted", "reported"})]:
                for hours in (0, 1):
                    streams = Streams(api, Directory(), 5, lambda: {"reported"}, pool_grace=grace, clock=later(hours))
                    await streams.tend(namespace, address(server), data)
                assert await bus.stored_uids() - set(owners) == kept


async def test_a_silent_bus_is_given_up_and_its_connection_closed():
    closed = asyncio.Event()

    async def say_nothing(reader, writer):
        await reader.read()
        writer.close()
        closed.set()

    async with await asyncio.start_server(say_nothing, "127.0.0.1", 0) as server:
        silent = BusAddress.model_validate({"url": f"nats://127.0.0.1:{server.sockets[0].getsockname()[1]}"})
        with pytest.raises(BusUnavailable, match="no answer in"):
            await Streams(None, Directory(), seconds=0.5).tend("shop", silent, {})
        await asyncio.wait_for(closed.wait(), 10)
