"""The k8s trigger and the client under it, on a real API server."""

import asyncio
import json
from contextlib import aclosing

import pytest
import yaml
from msgspec.structs import replace

from tests.support.actions import failure_of, firing_of, item, perform, performer_of, performing
from tests.support.console import ask, emit, records
from tests.support.kube import KubeCluster
from tests.support.ports import free_port
from tests.support.servers import ROOT
from tests.support.tocsin import Tocsin, dependencies, manifest, web, webhooks
from tests.support.waiting import eventually, wait_until
from tocsin.clients import kubernetes
from tocsin.clients.kubernetes import ApiResource, Kubernetes, KubernetesError
from tocsin.net.replies import MASK

CONFIG_MAPS = ApiResource("v1", "configmaps", "ConfigMap")
ROLL_BACK = ROOT / "examples/job-rollback/job-rollback.yaml"
DONE = {"until": "object.status.phase == 'Done'", "failWhen": "object.status.phase == 'Broken'"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with KubeCluster(tmp_path_factory.mktemp("kube")) as cluster:
        # No plural that a rule could guess.
        cluster.define("test.dev", "v1", "Goose", "geese")
        yield cluster


class Namespace:
    def __init__(self, cluster):
        self.cluster, self.name = cluster, cluster.namespace()
        self.geese = f"/apis/test.dev/v1/namespaces/{self.name}/geese"

    def all(self):
        return self.cluster.get(self.geese)["items"]

    def perform(self, resource, firing=None, *, policy=None, **block):
        template = {"k8s": {"source": {"resource": resource}, **block}}
        return perform(template, firing, namespace=self.name, policy=policy and {"k8s": policy})

    def restrict(self, monkeypatch, *verbs):
        rules = [{"apiGroups": ["test.dev"], "resources": ["geese"], "verbs": verbs}]
        monkeypatch.setenv("KUBECONFIG", str(self.cluster.kubeconfig_for(self.name, "sensor", rules)))
        return eventually(lambda: self.may(verbs[0]), "the Role to take effect")

    def may(self, verb):
        attributes = {"namespace": self.name, "verb": verb, "group": "test.dev", "resource": "geese"}
        review = {"spec": {"user": f"system:serviceaccount:{self.name}:sensor", "resourceAttributes": attributes}}
        return self.cluster.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


@pytest.fixture
def here(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    return Namespace(cluster)


def goose(spec=None, **metadata):
    return {"apiVersion": "test.dev/v1", "kind": "Goose", "metadata": metadata or {"name": "g"}, "spec": spec or {}}


async def test_create_fills_in_the_object_and_marks_it(here):
    parameters = [item("spec.note", "note"), item("metadata.generateName", "sha", operation="append")]
    resource = goose(generateName="run-", labels={"own": "yes"})
    firing = await here.perform(resource, firing_of({"note": "a: b\n---", "sha": "abc-"}), parameters=parameters)
    [made] = here.all()
    labels = made["metadata"]["labels"]
    assert (made["metadata"]["name"], made["spec"]) == (f"run-abc-{firing.id[:16]}", {"note": "a: b\n---"})
    assert len(labels.pop("events.argoproj.io/action-timestamp")) == 13
    assert labels == {
        "own": "yes",
        "events.argoproj.io/sensor": "ci",
        "events.argoproj.io/trigger": "act",
        "tocsin.dev/firing": firing.id,
    }
    assert json.loads(made["metadata"]["annotations"]["tocsin.dev/events"]) == {"a": "id-a"}


def test_a_preview_keeps_generate_name_and_leaves_remote_objects_out():
    block = {"source": {"resource": goose(generateName="run-")}, "parameters": [item("spec.n", "n", useRawData=True)]}
    assert performer_of({"k8s": block}).preview(firing_of({"n": 4})).resource == goose({"n": 4}, generateName="run-")
    remote = performer_of({"k8s": {"source": {"url": {"path": "http://127.0.0.1:9/"}}}}).preview(firing_of())
    assert (remote.resource, remote.error) == (None, None)


@pytest.mark.parametrize("metadata", [{"name": "fixed"}, {"generateName": "run-"}, {"generateName": "x" * 60}])
async def test_a_repeated_firing_creates_once(here, metadata):
    firing = firing_of()
    await asyncio.gather(*(here.perform(goose(**metadata), firing) for _ in range(3)))
    [made] = here.all()
    assert len(made["metadata"]["name"]) <= 63


async def test_a_repeated_create_needs_no_other_right(here, monkeypatch):
    await here.restrict(monkeypatch, "create")
    firing = await here.perform(goose(generateName="run-"))
    await here.perform(goose(generateName="run-"), firing)
    assert len(here.all()) == 1
    assert "cannot delete" in str(await failure_of(here.perform(goose(), operation="delete")))


async def test_a_repeated_create_succeeds_though_it_used_up_a_quota(here):
    resource = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "c-"}}
    firing = await here.perform(resource)
    quotas, one = f"/api/v1/namespaces/{here.name}/resourcequotas", {"configmaps": "1"}
    here.cluster.post(quotas, {"metadata": {"name": "q"}, "spec": {"hard": one}})
    here.cluster.patch(f"{quotas}/q/status", {"status": {"hard": one, "used": one}})
    assert "exceeded quota" in str(await failure_of(here.perform(resource)))
    await here.perform(resource, firing)


async def test_another_firings_object_is_a_failure(here):
    await here.perform(goose())
    assert "already exists" in str(await failure_of(here.perform(goose())))


async def test_scope_comes_from_discovery_and_a_late_kind_is_found(here):
    pond = {"apiVersion": "test.dev/v1", "kind": "Pond", "metadata": {"name": "p", "namespace": "ignored"}}
    async with performing({"k8s": {"source": {"resource": pond}}}) as performer:
        assert "is its CRD installed" in str(await failure_of(performer.perform(firing_of())))
        here.cluster.define("test.dev", "v1", "Pond", "ponds", scope="Cluster")
        await performer.perform(firing_of())
    assert "namespace" not in here.cluster.get("/apis/test.dev/v1/ponds/p")["metadata"]


async def test_the_objects_own_namespace_wins(here):
    other = Namespace(here.cluster)
    await here.perform(goose(name="g", namespace=other.name))
    assert (len(here.all()), len(other.all())) == (0, 1)


@pytest.mark.parametrize(
    ("block", "wanted"),
    [
        ({"operation": "update"}, {"map": {"a": 1, "b": 2}, "list": [3], "gone": 1}),
        ({"operation": "patch"}, {"map": {"a": 1, "b": 2}, "list": [3]}),
    ],
)
async def test_update_and_patch_create_and_then_merge(here, block, wanted):
    await here.perform(goose({"map": {"a": 1}, "list": [1, 2], "gone": 1}), **block)
    await here.perform(goose({"map": {"b": 2}, "list": [3], "gone": None}), **block)
    [live] = here.all()
    assert (live["spec"], live["metadata"].get("labels")) == (wanted, None)


@pytest.mark.parametrize(
    ("strategy", "ports"),
    [("merge-patch+json", [81]), ("strategic-merge-patch+json", [80, 81]), ("apply-patch+yaml", [80, 81])],
)
async def test_patch_strategies(here, strategy, ports):
    def service(port):
        spec = {"ports": [{"name": f"p{port}", "port": port}]}
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}, "spec": spec}

    await here.perform(service(80))
    await here.perform(service(81), operation="patch", patchStrategy=f"application/{strategy}")
    live = here.cluster.get(f"/api/v1/namespaces/{here.name}/services/s")
    assert sorted(port["port"] for port in live["spec"]["ports"]) == ports


async def test_live_object_loses_no_concurrent_edit(here):
    block = {"operation": "update", "liveObject": True, "parameters": [item("spec.log", "v", operation="append")]}
    assert "not found" in str(await failure_of(here.perform(goose(), firing_of({"v": "x"}), **block)))
    await here.perform(goose({"log": ">"}))
    await asyncio.gather(*(here.perform(goose(), firing_of({"v": letter}), **block) for letter in "abcd"))
    assert sorted(here.all()[0]["spec"]["log"]) == list(">abcd")


async def test_delete_passes_over_what_is_missing(here):
    await here.perform(goose())
    for _ in range(2):
        await here.perform(goose(), operation="delete")
        assert here.all() == []


@pytest.mark.parametrize("name", ["", "..", "../geese", "g/", "g?x=", "g#"])
async def test_an_events_text_names_one_object_or_none(here, name):
    await here.perform(goose())
    attempt = here.perform(goose(), firing_of({"v": name}), operation="delete", parameters=[item("metadata.name", "v")])
    await asyncio.gather(attempt, return_exceptions=True)
    assert len(here.all()) == 1


async def waiting(here, policy, firing=None):
    attempt = asyncio.create_task(here.perform(goose(), firing, policy=policy))
    await eventually(here.all)
    return attempt


@pytest.mark.parametrize("verbs", [None, ("create", "get")], ids=["watching", "polling"])
async def test_until_holds_the_attempt_open(here, monkeypatch, verbs):
    if verbs:
        await here.restrict(monkeypatch, *verbs)
    attempt = await waiting(here, DONE)
    here.cluster.patch(f"{here.geese}/g", {"status": {"phase": "Running"}})
    assert not (await asyncio.wait([attempt], timeout=0.2))[0]
    here.cluster.patch(f"{here.geese}/g", {"status": {"phase": "Done"}})
    await attempt


async def test_an_object_that_is_deleted_as_it_succeeds_has_succeeded(here):
    attempt = await waiting(here, DONE)
    here.cluster.patch(f"{here.geese}/g", {"status": {"phase": "Done"}})
    here.cluster.api.delete(f"{here.geese}/g")
    await attempt


async def test_waiting_goes_on_after_a_crash_with_the_same_object(here):
    firing = firing_of()
    (await waiting(here, DONE, firing)).cancel()
    here.cluster.patch(f"{here.geese}/g", {"status": {"phase": "Broken"}})
    failure = await failure_of(here.perform(goose(), firing, policy=DONE))
    assert str(failure) == "Goose g failed: object.status.phase == 'Broken'"


JOB_POLICY = {"k8s": {"until": "object.status.succeeded > 0", "failWhen": "true"}}


def job(**metadata):
    pod = {"restartPolicy": "Never", "containers": [{"name": "c", "image": "none"}]}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}}


@pytest.mark.parametrize(
    ("metadata", "policy", "made"),
    [({"generateName": "j-"}, JOB_POLICY, 3), ({"name": "j"}, JOB_POLICY, 3), ({"generateName": "j-"}, None, 1)],
    ids=["a generated name", "a fixed name", "the creation is the whole action"],
)
async def test_each_retry_of_a_failed_job_makes_one_more(here, metadata, policy, made):
    firing, template = firing_of(), {"k8s": {"source": {"resource": job(**metadata)}}}
    async with performing(template, namespace=here.name, policy=policy) as performer:
        for retried in (0, 0, 1, 1, 2, 2):
            attempt = performer.perform(replace(firing, retried=retried))
            await (failure_of(attempt) if policy else attempt)
    jobs = here.cluster.get(f"/apis/batch/v1/namespaces/{here.name}/jobs")["items"]
    assert [found["metadata"]["labels"]["tocsin.dev/firing"] for found in jobs] == [firing.id] * made


async def test_a_failure_keeps_the_objects_condition_and_its_last_state(here):
    conditions = [
        {"type": "Ready", "status": "True"},
        {"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded", "message": "it honked"},
    ]
    template = {"k8s": {"source": {"resource": goose()}}}
    async with performing(template, namespace=here.name, policy={"k8s": DONE}, result_bytes=10_000) as performer:
        attempt = asyncio.create_task(performer.perform(firing_of()))
        await eventually(here.all)
        here.cluster.patch(f"{here.geese}/g", {"status": {"phase": "Broken", "conditions": conditions}})
        failure = await failure_of(attempt)
    assert (failure.reply, "honked" in str(failure)) == ("Failed=True: BackoffLimitExceeded: it honked", False)
    assert failure.result.value["object"]["status"]["phase"] == "Broken"


async def test_a_secrets_contents_are_masked_in_the_result_and_a_refusal_has_its_status(here):
    metadata = {"name": "s", "annotations": {"copy": "hush"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": "hush"}}
    async with performing(
        {"k8s": {"source": {"resource": secret}}}, namespace=here.name, result_bytes=9999
    ) as performer:
        made = (await performer.perform(firing_of())).value["object"]
        failure = await failure_of(performer.perform(firing_of()))
    assert (made["data"], made["metadata"]["annotations"]["copy"]) == ({"key": MASK}, MASK)
    assert (failure.status, failure.reply) == (409, 'secrets "s" already exists')


async def test_a_field_that_the_api_server_drops_is_reported(here):
    resource, warnings = job(name="j"), []
    resource["spec"]["backofLimit"] = 1
    await perform({"k8s": {"source": {"resource": resource}}}, namespace=here.name, warn=warnings.append)
    assert warnings == ['Kubernetes warns: unknown field "spec.backofLimit"']


async def test_deletion_and_a_timeout_are_failures(here):
    attempt = await waiting(here, DONE)
    here.cluster.api.delete(f"{here.geese}/g")
    assert str(await failure_of(attempt)) == "Goose g was deleted before it succeeded"
    message = str(await failure_of(here.perform(goose(), policy=DONE | {"timeout": "200ms"})))
    assert message.startswith("Goose g did not succeed within 0.2s (until: ")


async def test_labels_are_polled_for(here):
    attempt = await waiting(
        here, {"labels": {"done": "yes"}, "errorOnBackoffTimeout": True, "backoff": {"steps": 1000, "duration": "50ms"}}
    )
    here.cluster.patch(f"{here.geese}/g", {"metadata": {"labels": {"done": "yes"}}})
    await attempt


async def test_running_out_of_polls_fails_only_if_asked(here):
    policy = {"labels": {"done": "yes"}, "backoff": {"steps": 2, "duration": "1ms"}}
    await here.perform(goose(generateName="g-"), policy=policy)
    attempt = here.perform(goose(), policy=policy | {"errorOnBackoffTimeout": True})
    assert str(await failure_of(attempt)) == "Goose g did not get the policy's labels in 2 checks"


def test_a_sensor_runs_two_objects_at_a_time_and_each_once_across_a_crash(here, tmp_path):
    block = {"source": {"resource": goose(generateName="run-", namespace=here.name)}}
    block["parameters"] = [item("spec.n", "body.n", useRawData=True)]
    trigger = {"template": {"name": "run", "k8s": block}, "policy": {"k8s": DONE}, "concurrency": 2}
    port, sensor = free_port(), manifest("Sensor", "ci", dependencies=dependencies("a"), triggers=[trigger])

    def running():
        found = [each for each in here.all() if "status" not in each]
        assert len(found) <= 2
        return found

    with Tocsin(tmp_path, webhooks(port, "a"), sensor) as tocsin:
        for number in range(5):
            web.post(f"http://127.0.0.1:{port}/a", json={"n": number}).raise_for_status()
        wait_until(lambda: len(running()) == 2)
        tocsin.kill()
        tocsin.start().wait_ready()
        for _ in range(5):
            name = wait_until(running)[0]["metadata"]["name"]
            here.cluster.patch(f"{here.geese}/{name}", {"status": {"phase": "Done"}})
    assert sorted(each["spec"]["n"] for each in here.all()) == list(range(5))


def test_the_roll_back_example_runs_and_a_retry_makes_exactly_one_new_job(here, tmp_path):
    (example,) = (each for each in yaml.safe_load_all(ROLL_BACK.read_text()) if each["kind"] == "Sensor")
    example["metadata"]["namespace"], path = here.name, f"/apis/batch/v1/namespaces/{here.name}/jobs"

    def jobs(prefix):
        return [each for each in here.cluster.get(path)["items"] if each["metadata"]["name"].startswith(prefix)]

    def end(job, *conditions, **status):
        """As the Job controller would."""
        status |= {
            "startTime": "2026-01-05T00:00:00Z",
            "conditions": [{"type": c, "status": "True"} for c in conditions],
        }
        here.cluster.patch(f"{path}/{job['metadata']['name']}/status", {"status": status})

    with Tocsin(tmp_path, example) as tocsin:
        emit(tocsin, "migrations/release", {"body": {"version": "1.4.0"}})
        (first,) = wait_until(lambda: jobs("migrate-"))
        end(first, "FailureTarget", "Failed", failed=1)
        (undo,) = wait_until(lambda: jobs("roll-back-"))
        assert undo["spec"]["template"]["spec"]["containers"][0]["args"] == ["1.4.0"]
        (kept,) = wait_until(lambda: records(tocsin, "failed", "list"))
        assert kept["reply"].startswith("Fail")
        wait_until(lambda: not tocsin.status()["pending"])
        ask(tocsin, "failed", "retry", "--trigger", "migrate")
        (second,) = wait_until(lambda: [each for each in jobs("migrate-") if not each["status"]])
        tocsin.kill()
        tocsin.start().wait_ready()
        end(second, "SuccessCriteriaMet", "Complete", succeeded=1, completionTime="2026-01-05T00:01:00Z")
        wait_until(lambda: len(records(tocsin, "tap", "migrate/ended", "--since", "1h")) == 2)
        results = records(tocsin, "tap", "migrate/ended", "--since", "1h")
    assert [(each["id"].removeprefix(kept["id"]), each["data"]["outcome"]) for each in results] == [
        (".result", "failed"),
        (".result.1", "succeeded"),
    ]
    assert (len(jobs("migrate-")), len(jobs("roll-back-"))) == (2, 1)


async def test_no_cluster_is_a_clear_failure():
    assert "set KUBECONFIG" in str(await failure_of(perform({"k8s": {"source": {"resource": goose()}}})))


async def test_the_client_pages_and_watches(here, monkeypatch):
    monkeypatch.setattr(kubernetes, "_PAGE_SIZE", 2)
    async with Kubernetes() as kube:
        for name, size in (("a", 1), ("b", 900_000), ("c", 1)):
            body = {"metadata": {"name": name, "namespace": here.name}, "data": {"x": "x" * size}}
            await kube.create(CONFIG_MAPS, body)
        pages = [page async for page in kube.pages(CONFIG_MAPS, here.name)]
        assert [[found["kind"] for found in page["items"]] for page in pages] == [["ConfigMap"] * 2, ["ConfigMap"]]
        with pytest.raises(KubernetesError) as refused:
            await kube.delete(CONFIG_MAPS, here.name, "b", uid="another")
        assert (refused.value.status, refused.value.reason) == (409, "Conflict")
        assert await kube.delete(CONFIG_MAPS, here.name, "b")
        since = pages[-1]["metadata"]["resourceVersion"]
        async with aclosing(kube.watch(CONFIG_MAPS, here.name, resource_version=since)) as changes:
            change, found = await anext(changes)
    assert (change, len(found["data"]["x"])) == ("DELETED", 900_000)


async def test_waiting_outlasts_a_restart_of_the_api_server(here):
    attempt = await waiting(here, DONE)
    # The create's reply must have arrived, which it has once the watch is open.
    watches = 'apiserver_longrunning_requests{component="apiserver",group="test.dev",resource="geese"'
    await eventually(
        lambda: any(
            line.startswith(watches) and 'scope="resource"' in line and not line.endswith(" 0")
            for line in here.cluster.api.get("/metrics").text.splitlines()
        )
    )
    here.cluster.apiserver.kill()
    await asyncio.to_thread(here.cluster.apiserver.start)
    await asyncio.to_thread(here.cluster.wait_ready)
    here.cluster.patch(f"{here.geese}/g", {"status": {"phase": "Done"}})
    await attempt
