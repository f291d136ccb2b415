"""-n, with a stand-in for kubectl whose "pods" are processes on this machine. tests/e2e has the real thing."""

import json
import os
import sys
from contextlib import ExitStack
from zlib import crc32

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.commands import tocsin
from tests.support.console import card, figure, started, watched_page
from tests.support.ports import free_port
from tests.support.servers import NatsServer
from tests.support.tocsin import Tocsin, dependencies, manifest, web
from tests.support.waiting import wait_until

KUBECTL = """
import json, pathlib, signal, sys
pods, words = json.loads(pathlib.Path(__file__).with_name("pods.json").read_text()), sys.argv[1:]
if "--namespace=apps" not in words:
    sys.exit('Error from server (Forbidden): pods is forbidden')
labels = "sensorpool-name=shared" if pathlib.Path(__file__).with_name("pooled").exists() else "sensor-name=ci"
if "sensors.tocsin.dev/ci" in words:
    print(json.dumps({"status": {"placement": {"podSelector": labels}}}))
elif "sensors.tocsin.dev,eventsources.tocsin.dev" in words:
    listed = pathlib.Path(__file__).with_name("listed.json")
    print(listed.read_text()) if listed.exists() else sys.exit("Error from server (Forbidden): no lists")
elif "get" in words:
    names = pods if any(word.endswith(labels) for word in words) else []
    print(json.dumps({"items": [{"metadata": {"name": name}, "status": {"phase": "Running"}} for name in names]}))
elif address := pods[words[-2].removeprefix("pod/")]:
    print(f"Forwarding from {address} -> 7778", flush=True)
    signal.pause()
else:
    sys.exit("error: error upgrading connection: it is forbidden")
"""
KEYS = [next(key for key in "abcdefgh" if crc32(key.encode()) % 2 == partition) for partition in (0, 1)]


@pytest.fixture(scope="module")
def pods(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pods")
    sensor = manifest(
        "Sensor",
        "ci",
        partitions=2,
        dependencies=dependencies("a", "b", key="data.k"),
        triggers=[{"template": {"name": "call", "http": {"url": f"http://127.0.0.1:{free_port()}"}}}],
    )
    with ExitStack() as stack:
        bus = stack.enter_context(NatsServer(folder))
        partitions = {"leader-0": 0, "leader-1": 1, "a-standby": 0}
        yield {
            name: stack.enter_context(Tocsin(folder, sensor, bus=bus.url, flags=["--partition", partition]))
            for name, partition in partitions.items()
        }


@pytest.fixture
def cluster(pods, tmp_path, monkeypatch):
    """Sets the pods that kubectl knows. At the end, no kubectl may be left."""
    (kubectl := tmp_path / "kubectl").write_text(f"#!{sys.executable}{KUBECTL}")
    kubectl.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def has(*names, **others):
        (tmp_path / "new.json").write_text(json.dumps({name: pods[name].console for name in names} | others))
        (tmp_path / "new.json").replace(tmp_path / "pods.json")

    has(*sorted(pods))
    yield has
    assert not [each for each in psutil.process_iter(["cmdline"]) if str(kubectl) in (each.info["cmdline"] or ())]


def ask(*arguments):
    return tocsin(*arguments, "-n", "apps", "sensor/ci", "-o", "jsonl")


def test_the_leaders_of_all_partitions_answer_as_one(cluster):
    sent = [
        ask("emit", f"src/{name}", "--data", json.dumps({"k": key})).records[0]["id"] for name in "ab" for key in KEYS
    ]
    kept = wait_until(lambda: len(found := ask("failed", "list").records) == 2 and found)
    assert [(each["partition"], each["key"]) for each in kept] == list(enumerate(KEYS))
    steps = [step["node"] for step in ask("why", sent[1]).records if step["outcome"] in ("passed", "fired")]
    assert steps == ["source/src/a", "dependency/a", "trigger/call"]
    assert [event["id"] for event in ask("tap", "--since", "1h").records] == sent
    assert ask("failed", "drop", "--all").records == [{"dropped": 2}]


def test_a_member_of_a_pool_is_found_by_its_status(cluster, tmp_path):
    (tmp_path / "pooled").touch()
    done = ask("state")
    assert (done.status, done.err) == (0, "")


def test_a_partition_with_no_pod_is_named(cluster):
    cluster("leader-1", broken="")
    done = ask("state")
    assert "partition 0" in done.err
    assert {each["partition"] for each in done.records} == {1}


def test_one_line_when_the_cluster_refuses_or_has_no_pod(cluster, monkeypatch):
    cluster(broken="")
    assert (
        ask("state").err
        == "tocsin: cannot forward a port to pod broken: error: error upgrading connection: it is forbidden\n"
    )
    assert "(Forbidden)" in tocsin("state", "-n", "other", "sensor/ci").err
    assert "sensor/cd has no running pod in namespace apps" in tocsin("state", "-n", "apps", "sensor/cd").err
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert "kubectl is not on PATH" in ask("state").err


def test_a_command_that_is_ended_closes_its_forwards(cluster):
    with started("tap", "-n", "apps", "sensor/ci") as tap:
        tap.stderr.readline()
        assert len(psutil.Process(tap.pid).children()) == 2


def test_tap_follows_a_new_pod_and_misses_nothing(cluster, pods):
    def emit(name):
        assert tocsin("emit", "src/a", "--data", "{}", "--id", name, "--console", pods["leader-1"].console).status == 0

    cluster("a-standby")
    with started("tap", "-n", "apps", "sensor/ci", "-o", "jsonl", "--limit", "3") as tap:
        tap.stderr.readline()
        emit("before")
        assert json.loads(tap.stdout.readline())["id"] == "before"
        cluster()
        pods["a-standby"].stop()
        emit("between")
        pods["a-standby"].start().wait_ready()
        cluster("a-standby")
        emit("after")
        assert [json.loads(line)["id"] for line in tap.stdout] == ["between", "after"]
        said = tap.stderr.read()
    assert ("following pod a-standby" in said, "bus" in said) == (True, False)


def listed(kind, name, reason="Running", spec=None, **status):
    ready = {"type": "Ready", "status": str(reason == "Running"), "reason": reason, "message": f"it says {reason}"}
    # The processes that stand in for pods have no other namespace.
    metadata = {"name": name, "namespace": "default"}
    return {"kind": kind, "metadata": metadata, "spec": spec or {}, "status": {"conditions": [ready], **status}}


def test_the_first_page_lists_a_namespace_of_a_thousand_worst_first_and_opens_any(browser, cluster, tmp_path):
    with started("console", "--no-browser", "-n", "apps") as refused:
        assert "name one as sensor/NAME: Error from server" in refused.stderr.read()
    members = [listed("Sensor", f"member-{n}", failed=0, placement={"pool": "shared"}) for n in range(996)]
    others = [
        listed("Sensor", "ci", spec={"dependencies": dependencies("a", "b")}, failed=0),
        listed("Sensor", "resting", "Suspended"),
        listed("Sensor", "with-failures", failed=7),
        listed("Sensor", "without-secret", "SecretNotFound"),
        listed("EventSource", "src", spec={"webhook": {"a": {}, "bb": {}}}),
    ]
    (tmp_path / "listed.json").write_text(json.dumps({"items": members + others}))
    with (
        started("console", "--no-browser", "-n", "apps") as console,
        watched_page(browser, console.stdout.readline().split("/")[2]) as page,
    ):
        page.goto("/")
        names = page.locator("a.title")
        expect(figure(page, "Sensors")).to_have_text("1,000")
        expect(names).to_have_count(50)
        assert names.all_text_contents()[:4] == ["without-secret", "with-failures", "ci", "member-0"]
        page.get_by_role("button", name="Next").click()
        expect(names.first).to_have_text("member-47")
        page.get_by_label("Filter by name").fill("shared 995")
        expect(page.locator("tbody tr")).to_contain_text(["member-995Sensor in the pool shared"])
        page.get_by_label("Filter by name").fill("sensor/ci")
        names.click()
        expect(page.locator("#health")).to_have_text("Running")
        expect(card(page, "src/b")).to_contain_text("No event of src is named b")
        for name, health in {"without-secret": "Not ready", "resting": "Suspended", "gone": "Not found"}.items():
            page.goto(f"/#resource=sensor/{name}")
            expect(page.locator("#health")).to_have_text(health)


def test_the_page_covers_all_partitions_and_follows_a_new_leader(cluster, pods):
    def leaders(url):
        lines = map(json.loads, filter(None, web.get(f"{url}api/overview").text.splitlines()))
        return [line["partition"] for line in lines if line.get("status", {}).get("leader")]

    with started("console", "--no-browser", "-n", "apps", "sensor/ci") as console:
        url = console.stdout.readline().partition("#")[0]
        assert "<title>Tocsin</title>" in web.get(url).text
        assert web.get(f"{url}api/overview", headers={"Host": "tocsin.example"}).status_code == 403
        assert leaders(url) == [0, 1]
        cluster("a-standby", "leader-1")
        pods["leader-0"].stop()
        wait_until(lambda: leaders(url) == [0, 1], "the relay to find the new leader")
    assert console.returncode == 0
