import pytest

from tests.support.kubelet import Kubelet
from tests.support.operator import OperatorCluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with OperatorCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.install()
        yield cluster
        assert cluster.refusals() == []


@pytest.fixture
def space(cluster):
    return cluster.restricted()


@pytest.fixture
def kubelet(space):
    kubelet = Kubelet(space)
    yield kubelet
    kubelet.close()
