"""What the operator says of itself and of a resource while requests fail."""

import asyncio

import aiohttp
import pytest
from aiohttp.test_utils import TestClient, TestServer

from tests.support.resources import external_bus, ready_condition
from tests.support.waiting import eventually
from tocsin.clients.kubernetes import Kubernetes, KubernetesError
from tocsin.controller.children import Children
from tocsin.controller.loop.election import Election
from tocsin.controller.loop.process import _health_app
from tocsin.controller.metrics import OperatorMetrics
from tocsin.controller.names import Key, Owner
from tocsin.controller.reconciler import Reconciler
from tocsin.controller.settings import Settings


class Flaky(Kubernetes):
    failures = 0

    async def list(self, resource, *arguments, **options):
        if resource.kind == "Pod" and self.failures:
            self.failures -= 1
            raise KubernetesError("etcd is busy", 500)
        return await super().list(resource, *arguments, **options)


async def test_only_repeated_failures_reach_the_status(cluster, space, monkeypatch):
    def reason():
        return ready_condition(space.get("EventBus", "default")).get("reason")

    monkeypatch.setattr("tocsin.controller.loop.queue._FIRST_BACKOFF", 0.01)
    space.create(external_bus())
    async with Flaky(cluster.kubeconfig) as api, aiohttp.ClientSession() as session:
        reconciler = Reconciler(api, session, Settings("tocsin:1", resync_seconds=0.05), OperatorMetrics())
        reconciler.queue.add(Key("EventBus", space.name, "default"))
        working = asyncio.create_task(reconciler.run())
        await eventually(lambda: reason() == "External")
        before = space.get("EventBus", "default")
        api.failures = 4
        await eventually(lambda: api.failures == 0)
        assert space.get("EventBus", "default") == before

        api.failures = 1000
        await eventually(lambda: reason() == "ReconcileFailed")
        working.cancel()


async def test_health_fails_once_the_lease_is_no_longer_renewed(cluster, space):
    async with Kubernetes(cluster.kubeconfig) as api, aiohttp.ClientSession() as session:
        lease, metrics = Election(api, space.name, "tocsin", "me", seconds=1), OperatorMetrics()
        app = _health_app(Reconciler(api, session, Settings("tocsin:1"), metrics), lease, metrics, session)
        async with TestClient(TestServer(app)) as client:

            async def unhealthy():
                return (await client.get("/healthz")).status == 503

            assert not await unhealthy()
            await lease.win()
            await eventually(unhealthy)


async def test_a_pass_that_outlives_its_resource_adopts_no_orphan(cluster, space):
    owner = Owner(Key("EventBus", space.name, "default"), "deleted-meanwhile")
    child = owner.child("v1", "Secret", "credentials")
    space.create(child | {"metadata": child["metadata"] | {"ownerReferences": []}})
    async with Kubernetes(cluster.kubeconfig) as api:
        with pytest.raises(KubernetesError, match="is being deleted"):
            await Children(api, owner, {}).apply([child])
    assert "ownerReferences" not in space.get("Secret", "credentials")["metadata"]


async def test_a_hand_edit_in_the_middle_of_a_pass_is_undone_by_the_next(cluster, space):
    space.create(external_bus())
    owner, applied = Owner.of(space.get("EventBus", "default")), {}
    old, new = (owner.child("v1", "ConfigMap", "settings", data={"a": value}) for value in "12")
    async with Kubernetes(cluster.kubeconfig) as api:
        await Children(api, owner, applied).apply([old])
        under_way = Children(api, owner, applied)
        await under_way.load(["ConfigMap"])
        space.kubectl("patch", "configmap/settings", "--patch", '{"data": {"added": "by hand"}}')
        with pytest.raises(KubernetesError, match="edited meanwhile"):
            await under_way.apply([new])
        await Children(api, owner, applied).apply([new])
    assert space.get("ConfigMap", "settings")["data"] == {"a": "2"}
