import itertools

import httpx
import pytest

from tests.support.kube import KubeCluster
from tests.support.sources import Recorder, entry, faults_in
from tests.support.waiting import eventually
from tocsin.sources.kubernetes import watch as resource_watch

ALL = ["ADD", "UPDATE", "DELETE"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # With no cache in front of etcd, compacting it really expires a version.
    with KubeCluster(tmp_path_factory.mktemp("kube"), "--watch-cache=false") as cluster:
        yield cluster


class ConfigMaps:
    def __init__(self, cluster):
        self.cluster, self.namespace = cluster, cluster.namespace()
        self.path = f"/api/v1/namespaces/{self.namespace}/configmaps"
        self._edits = itertools.count(1)

    def source(self, event_types=ALL, **fields):
        kind = {"version": "v1", "resource": "configmaps", "namespace": self.namespace}
        return entry("resource", eventTypes=event_types, **kind | fields)

    def add(self, name, labels=None, **data):
        return self.cluster.post(self.path, {"metadata": {"name": name, "labels": labels}, "data": data})

    def update(self, name, **metadata):
        return self.cluster.patch(f"{self.path}/{name}", {"metadata": metadata, "data": {"n": str(next(self._edits))}})

    def delete(self, name):
        self.cluster.api.delete(f"{self.path}/{name}").raise_for_status()

    def expire_versions(self):
        revision = self.cluster.get(f"/api/v1/namespaces/{self.cluster.namespace()}")["metadata"]["resourceVersion"]
        compaction = f"{self.cluster.etcd_url}/v3/kv/compaction"
        httpx.post(compaction, json={"revision": revision, "physical": True}, trust_env=False).raise_for_status()

    async def changes(self, bus):
        """All that was emitted before a marker, which shows that nothing more is coming."""
        labels = {"app": "shop", "tier": "2"}
        self.add("web-marker", labels, phase="Running")
        await eventually(lambda: any(data["body"]["metadata"]["name"] == "web-marker" for data in bus.data))
        named = [(data["type"], data["body"]["metadata"]["name"]) for data in bus.data]
        return [change for change in named if change[1] != "web-marker"]


@pytest.fixture
def maps(cluster, monkeypatch, no_ambient_cluster):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    return ConfigMaps(cluster)


async def test_events_have_argos_shape_and_ids_from_uid_and_version(maps):
    bus = Recorder()
    async with bus.running(maps.source(metadata={"team": "ci"})):
        added, updated = maps.add("a"), maps.update("a")
        maps.delete("a")
        data = await bus.received(3)
    kind = {"group": "", "version": "v1", "resource": "configmaps", "metadata": {"team": "ci"}}
    assert data[:2] == [
        {"type": "ADD", "body": added, "oldBody": None} | kind,
        {"type": "UPDATE", "body": updated, "oldBody": added} | kind,
    ]
    assert (data[2]["type"], data[2]["body"]["data"], data[2]["oldBody"]) == ("DELETE", updated["data"], None)
    assert bus.ids[0] == "{uid}-{resourceVersion}".format(**added["metadata"])


@pytest.mark.parametrize(("after_start", "expected"), [(False, [("ADD", "old")]), (True, [])])
async def test_only_the_first_start_adds_what_exists(maps, after_start, expected):
    maps.add("old")
    bus, source = Recorder(), maps.source(filter={"afterStart": after_start})
    async with bus.running(source):
        pass
    async with bus.running(source):
        assert await maps.changes(bus) == expected
    assert not bus.duplicates


async def test_changes_while_it_is_down_are_all_emitted(maps):
    before = maps.add("updated")
    maps.add("deleted")
    bus, source = Recorder(), maps.source(filter={"afterStart": True})
    async with bus.running(source):
        pass
    maps.update("updated")
    maps.delete("deleted")
    maps.add("brief")
    maps.delete("brief")
    async with bus.running(source):
        changes = await maps.changes(bus)
    assert changes == [("UPDATE", "updated"), ("DELETE", "deleted"), ("ADD", "brief"), ("DELETE", "brief")]
    assert (bus.data[0]["oldBody"], bus.drops) == (before, [])


async def test_an_expired_saved_version_gives_what_a_listing_can_tell_and_counts_the_gap(maps):
    for name in ("same", "updated", "deleted"):
        maps.add(name)
    bus, source = Recorder(), maps.source(filter={"afterStart": True})
    async with bus.running(source):
        pass
    maps.add("new")
    maps.update("updated")
    maps.delete("deleted")
    maps.expire_versions()
    async with bus.running(source):
        await bus.received(2)
        assert await maps.changes(bus) == [("ADD", "new"), ("UPDATE", "updated")]
    assert (bus.reasons, bus.failures) == (["gap"], [])


async def test_a_version_that_expires_under_a_running_watch_loses_no_deletion(maps, monkeypatch):
    maps.add("same")
    maps.add("deleted")
    before = maps.add("updated")
    watch, watches = resource_watch.Kubernetes.watch, itertools.count()

    def between_watches(*arguments, **options):
        if next(watches) == 1:
            maps.add("new")
            maps.update("updated")
            maps.delete("deleted")
            maps.expire_versions()
        return watch(*arguments, **options)

    monkeypatch.setattr(resource_watch, "WATCH_SECONDS", 1)
    monkeypatch.setattr(resource_watch.Kubernetes, "watch", between_watches)
    bus = Recorder()
    async with bus.running(maps.source(filter={"afterStart": True})):
        await bus.received(3)
        assert await maps.changes(bus) == [("ADD", "new"), ("UPDATE", "updated"), ("DELETE", "deleted")]
    assert (bus.data[1]["oldBody"], bus.drops, bus.failures) == (before, [], [])


async def test_beyond_its_memory_the_old_body_is_only_an_identity(maps, monkeypatch):
    monkeypatch.setattr(resource_watch, "MAX_REMEMBERED_BYTES", 1)
    bus = Recorder()
    async with bus.running(maps.source(["UPDATE"])):
        maps.add("fits", x="1")
        maps.add("over", x="1")
        maps.update("fits")
        maps.update("over")
        data = await bus.received(2)
    assert [(item["oldBody"]["metadata"]["name"], item["oldBody"].get("data")) for item in data] == [
        ("fits", {"x": "1"}),
        ("over", None),
    ]


def label(key, operation=None, value=None):
    return {"labels": [{"key": key} | ({"operation": operation} if operation else {}) | {"value": value or ""}]}


@pytest.mark.parametrize(
    ("filter", "passing"),
    [
        ({"prefix": "web-"}, ["web-a"]),
        ({"createdBy": "2999-01-01T00:00:00Z"}, ["web-a", "db-b", "db-c"]),
        (label("app", value="shop"), ["web-a"]),
        (label("app", "!=", "blog"), ["web-a", "db-c"]),
        (label("app", "in", "shop, blog"), ["web-a", "db-b"]),
        (label("app", "notin", "blog,wiki"), ["web-a", "db-c"]),
        (label("app", "exists"), ["web-a", "db-b"]),
        (label("old", "!"), ["web-a", "db-b"]),
        (label("tier", "gt", "1"), ["db-b"]),
        (label("tier", "lt", "3"), ["web-a"]),
        ({"fields": [{"key": "data.phase", "value": "^Run"}]}, ["web-a"]),
        ({"fields": [{"key": "data.phase", "operation": "!=", "value": "Fail"}]}, ["web-a"]),
    ],
)
async def test_filters(maps, filter, passing):
    bus = Recorder()
    async with bus.running(maps.source(filter=filter)):
        maps.add("web-a", {"app": "shop", "tier": "1"}, phase="Running")
        maps.add("db-b", {"app": "blog", "tier": "3"}, phase="Failed")
        maps.add("db-c", {"old": "yes"})
        assert await maps.changes(bus) == [("ADD", name) for name in passing]


async def test_created_by_drops_later_objects(maps):
    bus = Recorder()
    async with bus.running(maps.source(filter={"createdBy": "2001-01-01T00:00:00Z"})):
        maps.add("a")
        await eventually(lambda: bus.filtered)
    assert not bus.events


async def test_gaining_and_losing_a_label_look_like_add_and_delete(maps):
    maps.add("a")
    bus = Recorder()
    async with bus.running(maps.source(filter=label("app", "==", "shop"))):
        maps.update("a", labels={"app": "shop"})
        maps.update("a", labels={"app": None})
        assert await maps.changes(bus) == [("ADD", "a"), ("DELETE", "a")]


async def test_a_missing_crd_is_a_failure_until_it_is_installed(maps, cluster):
    bus = Recorder()
    source = maps.source(group="example.com", resource="widgets", namespace="")
    async with bus.running(source, wait=False):
        await eventually(lambda: bus.failures)
        assert "the cluster has no widgets in example.com/v1" in str(bus.failures[0])
        cluster.define("example.com", "v1", "Widget", "widgets", "Cluster")
        await bus.ready()
        widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}
        made = cluster.post("/apis/example.com/v1/widgets", widget)
        assert (await bus.received(1))[0]["body"] == made


async def test_a_missing_permission_is_named(maps, cluster, monkeypatch):
    rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig_for(maps.namespace, "reader", rules)))
    bus = Recorder()
    async with bus.running(maps.source(), wait=False):
        await eventually(lambda: bus.failures)
    assert 'cannot list resource "configmaps"' in str(bus.failures[0])


async def test_an_api_server_that_falls_silent_is_noticed(maps, cluster, monkeypatch):
    monkeypatch.setattr(resource_watch, "WATCH_SECONDS", 1)
    async with Recorder().running(maps.source()) as bus:
        monkeypatch.setattr("tocsin.clients.kubernetes._REQUEST_SECONDS", 1)
        cluster.apiserver.freeze()
        try:
            await eventually(lambda: bus.failures)
        finally:
            cluster.apiserver.thaw()
        assert "no answer from the Kubernetes API" in str(bus.failures[0])
        assert await maps.changes(bus) == []


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"eventTypes": []}, "eventTypes"),
        ({"eventTypes": ["CREATE"]}, "eventTypes[0]"),
        ({"filter": label("app", "=", "a,b")}, "for several, use the operation in"),
        ({"filter": label("app", "gt", "x")}, "gt needs a whole number"),
        ({"filter": {"fields": [{"key": "a", "value": "("}]}}, "fields[0].value"),
        ({"filter": {"createdBy": "yesterday"}}, "is not a time"),
    ],
)
def test_faults(fields, fault):
    assert fault in faults_in({"resource": {"a": {"version": "v1", "resource": "pods", "eventTypes": ALL} | fields}})
