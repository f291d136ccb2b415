"""The Kustomize base, the GitOps examples and the workflows."""

import json
import shutil
import subprocess

import lupa
import pytest
import yaml

from tests.support.chart import one, render
from tests.support.servers import ROOT, program
from tocsin.controller.status.conditions import Findings, State, Verdict, status_of

DEPLOY = ROOT / "deploy"


def test_an_overlays_image_reaches_the_operator_and_its_pods(tmp_path):
    shutil.copytree(DEPLOY, tmp_path / "base")
    (tmp_path / "overlay").mkdir()
    overlay = {"resources": ["../base"], "images": [{"name": "tocsin", "newName": "r.example/tocsin", "newTag": "7"}]}
    (tmp_path / "overlay/kustomization.yaml").write_text(json.dumps(overlay))
    text = subprocess.check_output([program("kubectl"), "kustomize", tmp_path / "overlay"], text=True)
    # Without the CRDs, in which kustomize leaves a bare = that PyYAML cannot read.
    documents = [yaml.safe_load(part) for part in text.split("\n---\n") if "CustomResourceDefinition" not in part]
    (container,) = one(documents, "Deployment")["spec"]["template"]["spec"]["containers"]
    assert container["image"] == container["env"][0]["value"] == "r.example/tocsin:7"


def test_the_examples_give_the_chart_values_that_it_takes():
    argo = yaml.safe_load((DEPLOY / "argocd/application.yaml").read_text())["spec"]["source"]
    flux = one(list(yaml.safe_load_all((DEPLOY / "flux/tocsin.yaml").read_text())), "HelmRelease")["spec"]
    for path, values in [
        (argo["path"], argo["helm"]["valuesObject"]),
        (flux["chart"]["spec"]["chart"], flux["values"]),
    ]:
        assert (ROOT / path / "Chart.yaml").exists()
        assert one(render(values), "Deployment")["spec"]["replicas"] == 2


def health(resource):
    settings = yaml.safe_load((DEPLOY / "argocd/argocd-cm-patch.yaml").read_text())["data"]
    lua = lupa.LuaRuntime()
    lua.globals().obj = lua.table_from(resource, recursive=True)
    # Argo CD opens only the base and table libraries.
    lua.execute("string, math, io, os = nil")
    return dict(lua.execute(settings[f"resource.customizations.health.tocsin.dev_{resource['kind']}"]))


@pytest.mark.parametrize("kind", ["EventBus", "EventSource", "Sensor", "SensorPool"])
@pytest.mark.parametrize(
    ("state", "reason", "wanted"),
    [
        (State.READY, "Running", "Healthy"),
        (State.RECONCILING, "Progressing", "Progressing"),
        (State.RECONCILING, "EventBusNotFound", "Progressing"),
        (State.RECONCILING, "BusUnreachable", "Degraded"),
        (State.STALLED, "SecretNotFound", "Degraded"),
        (State.SUSPENDED, "Suspended", "Suspended"),
    ],
)
def test_argo_cd_health(kind, state, reason, wanted):
    resource = {"kind": kind, "metadata": {"generation": 1}}
    assert health(resource)["status"] == "Progressing"
    resource["status"] = status_of(resource, Findings(Verdict(state, reason, "the cause")), "now")
    assert health(resource) == {"status": wanted, "message": "the cause"}
    assert health(resource | {"metadata": {"generation": 2}})["status"] == "Progressing"


def test_the_workflows_pass_actionlint():
    try:
        actionlint = program("actionlint")
    except AssertionError:
        pytest.skip("actionlint IS NOT INSTALLED, so the workflows are not checked: run make tools")
    done = subprocess.run([actionlint, *(ROOT / ".github/workflows").iterdir()], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
