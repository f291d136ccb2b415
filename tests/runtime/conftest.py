import pytest

from tests.support.in_process import Endpoint
from tests.support.ports import free_port
from tests.support.tocsin import Sink, Tocsin, dependencies, manifest, web, webhooks
from tests.support.waiting import wait_until


class Rig:
    """Webhooks a and b, a Sensor on them, and an endpoint for its calls."""

    def __init__(self, folder, bus, sink):
        self.folder, self.bus, self.sink = folder, bus, sink
        self.port = free_port()
        self.started = []

    def call(self, name="call", conditions="a", template=None, **delivery):
        payload = [{"src": {"dependencyName": each, "dataKey": "body.v"}, "dest": each} for each in "ab"]
        http = {"url": f"{self.sink.url}/{name}", "payload": payload}
        named = {"name": name, "http": http} | ({"conditions": conditions} if conditions else {})
        return {"template": named | (template or {}), **delivery}

    def manifests(self, *triggers, **spec):
        return [self.source(), self.sensor(*triggers, **spec)]

    def source(self):
        return webhooks(self.port, "a", "b")

    def sensor(self, *triggers, **spec):
        return manifest("Sensor", "s", **{"dependencies": dependencies("a", "b"), "triggers": list(triggers)} | spec)

    def start(self, *manifests, **options):
        self.started.append(Tocsin(self.folder, *manifests, bus=self.bus, **options))
        return self.started[-1].__enter__()

    def run(self, *triggers, **spec):
        return self.start(*self.manifests(*triggers, **spec))

    def post(self, name, value, **headers):
        return web.post(f"http://127.0.0.1:{self.port}/{name}", json={"v": value}, headers=headers)

    def send(self, name, *values):
        for value in values:
            assert self.post(name, value).status_code == 200

    def bodies(self, count, path="/call"):
        return [call.body for call in self.sink.wait_for(count, path)]

    @staticmethod
    def settle(tocsin, **counts):
        wait_until(lambda: counts.items() <= tocsin.status().items(), f"the status to hold {counts}")


def _rig(folder, bus):
    with Sink() as sink:
        rig = Rig(folder, bus, sink)
        yield rig
        for tocsin in rig.started:
            tocsin.stop()


@pytest.fixture(params=["embedded", "jetstream"])
def rig(request, tmp_path):
    yield from _rig(tmp_path, request.getfixturevalue("nats_server").url if request.param == "jetstream" else None)


@pytest.fixture
def embedded_rig(tmp_path):
    yield from _rig(tmp_path, None)


@pytest.fixture
def nats_rig(tmp_path, nats_server):
    yield from _rig(tmp_path, nats_server.url)


@pytest.fixture(params=["embedded", "jetstream"])
def where(request, tmp_path):
    """For `open_bus`."""
    return request.getfixturevalue("nats_server") if request.param == "jetstream" else tmp_path / "state"


@pytest.fixture
async def endpoint():
    async with Endpoint() as serving:
        yield serving
