"""The editor under -n, with a stand-in for kubectl whose one "pod" is a process on this machine."""

import json
import os
import sys

import psutil
import pytest
import yaml

from tests.support.console import emit, started
from tests.support.editor import freezers, post
from tests.support.tocsin import Tocsin

KUBECTL = """
import json, pathlib, signal, sys
here, words = pathlib.Path(__file__).parent, sys.argv[1:]
with (here / "asked").open("a") as asked:
    print(*words, file=asked)
objects = json.loads((here / "objects.json").read_text())
if "port-forward" in words:
    print(f"Forwarding from {objects['console']} -> 7778", flush=True)
    signal.pause()
print(json.dumps(objects[words[words.index("get") + 1]]))
"""


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    limits, sensor = yaml.safe_load_all(freezers())
    (kubectl := tmp_path / "kubectl").write_text(f"#!{sys.executable}{KUBECTL}")
    kubectl.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with Tocsin(tmp_path, limits, sensor) as pod:
        applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(sensor)}
        sensor["metadata"] |= {"namespace": "apps", "uid": "1", "resourceVersion": "2", "annotations": applied}
        sensor["status"] = {"conditions": [{"type": "Ready", "status": "True"}]}
        limits["data"]["private.yaml"] = "{f1: {warmest: hush-4}}"
        objects = {
            "console": pod.console,
            "pods": {"items": [{"metadata": {"name": "cold-0"}, "status": {"phase": "Running"}}]},
            "sensors.tocsin.dev,eventsources.tocsin.dev": {"items": [sensor]},
            "sensors.tocsin.dev/cold": sensor,
            "configmaps/limits": limits,
            "configmaps/private": limits | {"metadata": {"name": "private"}},
        }
        (tmp_path / "objects.json").write_text(json.dumps(objects, sort_keys=True))
        with started("console", "--no-browser", "-n", "apps", seconds=300) as command:
            yield pod, command.stdout.readline().split("/")[2]


def test_a_trial_runs_in_the_command_and_reads_only_the_sensors_own_config_map(cluster, tmp_path):
    pod, console = cluster
    emit(pod, "plant/reading", {"device": "f1", "temp": -13})
    text = post(console, "open", name="cold")[1]["text"]
    assert text.startswith(
        "apiVersion: tocsin.dev/v1alpha1\nkind: Sensor\nmetadata:\n  name: cold\n  namespace: apps\nspec:"
    )
    assert "hush" not in text

    def trial(old, new):
        return post(console, "try", name="cold", text=text.replace(old, new), seconds=600, runOn=60)[1]

    assert trial("data.limit.warmest", "data.limit.warmest - 2")["changes"] == {"gained": 1}
    assert not psutil.Process(pod.process.pid).children()
    for old, new in (("name: limits", "name: private"), ("key: limits.yaml", "key: private.yaml")):
        assert "a trial reads only what the running Sensor does" in trial(old, new)["problem"]
    lookup = {"lookup": {"by": "key", "as": "row", "configMap": {"name": "limits", "key": "private.yaml"}}}
    spec = yaml.safe_load(text)["spec"]
    reads = {"dependencies": spec["dependencies"], "rules": [{"name": "r", "from": ["reading"], "steps": [lookup]}]}
    assert "hush" not in str(post(console, "probe", name="cold", spec=reads, names=["r"]))
    assert "nothing is saved here" in post(console, "save", name="cold", text=text)[1]["problem"]

    new = post(console, "open")[1]["text"].replace("my-source", "plant").replace("my-event", "reading")
    assert post(console, "try", text=new, seconds=600)[1]["changes"] == {"gained": 1}
    asked = (tmp_path / "asked").read_text().splitlines()
    assert all(" get " in f" {line}" or "port-forward" in line for line in asked)
    assert {word for line in asked for word in line.split() if "configmap" in word} == {"configmaps/limits"}
