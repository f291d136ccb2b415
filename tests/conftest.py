import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.ports import free_port
from tests.support.servers import NatsServer

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("thorough", settings.get_profile("seeded"), derandomize=False, max_examples=2000)
settings.load_profile("seeded")

# No test may find real credentials or a real cluster.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    GOOGLE_APPLICATION_CREDENTIALS=os.devnull,
    NO_GCE_CHECK="true",
    AZURE_TOKEN_CREDENTIALS="EnvironmentCredential",
)


@pytest.fixture(scope="session")
def no_api_server():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture(autouse=True)
def no_ambient_cluster(request, monkeypatch, no_api_server):
    if "e2e" not in request.path.parts:
        monkeypatch.setenv("KUBECONFIG", os.devnull)
        # With an empty kubeconfig, kubectl would try localhost:8080.
        monkeypatch.setenv("KUBERNETES_MASTER", no_api_server)
        monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


@pytest.fixture
def nats_server(tmp_path):
    with NatsServer(tmp_path / "nats") as server:
        yield server
