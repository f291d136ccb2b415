"""Helm 3 and 4, and kubectl, against a real API server."""

import shutil

import pytest

from tests.support.chart import CHART, helm
from tests.support.operator import OperatorCluster
from tests.support.resources import sensor
from tests.support.servers import ROOT, program


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with OperatorCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.define("monitoring.coreos.com", "v1", "PodMonitor", "podmonitors")
        cluster.define("monitoring.coreos.com", "v1", "PrometheusRule", "prometheusrules")
        yield cluster


@pytest.fixture(autouse=True)
def no_crds_left(cluster):
    yield
    cluster.kubectl("delete", "--filename", ROOT / "crds", "--ignore-not-found")


@pytest.mark.parametrize("binary", ["helm", "helm4"])
def test_install_upgrade_and_uninstall(cluster, tmp_path, binary):
    try:
        program(binary)
    except AssertionError:
        pytest.skip(f"{binary} IS NOT INSTALLED, so the chart is not tried with it: run make tools")
    space = cluster.restricted()

    def run(*arguments, **options):
        done = helm(*arguments, "--kubeconfig", cluster.kubeconfig, "-n", space.name, binary=binary, **options)
        assert "PodSecurity" not in done.stderr

    older = shutil.copytree(CHART, tmp_path / "older")
    crd = older / "files/crds/sensors.tocsin.dev.yaml"
    crd.write_text(crd.read_text().replace("Stop the pods.", "An older description."))
    run("install", "tocsin", older)
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    assert "An older description." in cluster.kubectl("get", "crd/sensors.tocsin.dev", "-ojson").stdout
    space.create(sensor())

    extras = ("podDisruptionBudget", "podMonitor", "prometheusRule", "grafanaDashboard", "networkPolicy")
    values = {"replicaCount": 2, "watchNamespaces": [space.name]} | {name: {"enabled": True} for name in extras}
    run("upgrade", "tocsin", CHART, values=values)
    assert "An older description." not in cluster.kubectl("get", "crd/sensors.tocsin.dev", "-ojson").stdout
    assert len(space.kubectl("get", "networkpolicies,podmonitors,prometheusrules", "-oname").split()) == 5

    run("uninstall", "tocsin")
    assert space.get("Deployment", "tocsin") is None
    assert space.get("Sensor", "ci")


def test_the_plain_manifest_applies_without_server_side_apply_and_without_a_warning(cluster):
    assert cluster.kubectl("apply", "--filename", ROOT / "deploy/install.yaml").stderr == ""
    assert cluster.get("/apis/apps/v1/namespaces/tocsin-system/deployments/tocsin")
