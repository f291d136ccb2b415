"""A token or signing secret that has been replaced."""

import hmac

import pytest

from tests.support.ports import free_port
from tests.support.sources import Recorder, entry, faults_in, secret, send
from tocsin.sources.http import rotating

BODY = b'{"a": 1}'
SOON, PAST = "2999-01-01T00:00:00Z", "2001-01-01T00:00:00Z"


class Hook:
    def __init__(self):
        self.port = free_port()
        self.bus = Recorder({"s/token": "t1", "s/key": "k1", "s/old-token": "t0", "s/old-key": "k0"})

    def running(self, **fields):
        fields |= {"authSecret": secret("token"), "hmac": {"secret": secret("key")}}
        return self.bus.running(entry("webhook", port=str(self.port), endpoint="/in", **fields))

    async def statuses(self, *pairs):
        def headers(token, key):
            return {"Authorization": f"Bearer {token}", "X-Signature": hmac.digest(key.encode(), BODY, "sha256").hex()}

        return [(await send(self.port, BODY, headers(*pair.split()))).status for pair in pairs]


@pytest.fixture
def hook():
    return Hook()


async def test_the_old_values_end_at_once_unless_an_overlap_is_asked_for(hook):
    async with hook.running():
        hook.bus.secrets |= {"s/token": "t2", "s/key": "k2"}
        assert await hook.statuses("t2 k2", "t1 k2", "t2 k1") == [200, 401, 401]


async def test_they_last_for_the_overlap_and_no_longer(hook, monkeypatch):
    class Clock:
        now = 0
        monotonic = staticmethod(lambda: Clock.now)

    monkeypatch.setattr(rotating, "time", Clock)
    async with hook.running(rotation={"overlap": "1h"}):
        hook.bus.secrets |= {"s/token": "t2", "s/key": "k2"}
        assert await hook.statuses("t1 k1", "t2 k1", "t1 k2", "t2 k2") == [200] * 4
        assert await hook.statuses("k1 k2", "t2 t1", "t0 k0") == [401] * 3
        Clock.now = 3599
        hook.bus.secrets["s/token"] = "t3"
        assert await hook.statuses("t1 k1", "t2 k2", "t3 k2") == [200] * 3
        Clock.now = 3600
        assert await hook.statuses("t1 k2", "t3 k1", "t2 k2") == [401, 401, 200]


@pytest.mark.parametrize(("until", "status"), [(SOON, 200), (PAST, 401)])
async def test_a_new_pod_accepts_previous_values_that_are_named_until_their_time(hook, until, status):
    named = {"previousToken": secret("old-token"), "previousSigningSecret": secret("old-key"), "until": until}
    async with hook.running(rotation=named):
        assert await hook.statuses("t0 k1", "t1 k0", "t1 k1", "k0 t0") == [status, status, 200, 401]
        hook.bus.secrets["s/old-token"] = ""
        del hook.bus.secrets["s/old-key"]
        assert await hook.statuses("t0 k1", "t1 k0", "t1 k1") == [401, 401, 200]


async def test_a_services_signing_secret_overlaps_too(hook):
    listener = {"port": str(hook.port), "endpoint": "/in", "rotation": {"overlap": "1h"}}
    signature = "sha256=" + hmac.digest(b"k1", BODY, "sha256").hex()
    headers = {"X-Hub-Signature-256": signature, "X-GitHub-Event": "push", "Content-Type": "application/json"}
    async with hook.bus.running(entry("github", webhook=listener, webhookSecret=secret("key"))):
        hook.bus.secrets["s/key"] = "k2"
        assert (await send(hook.port, BODY, headers)).status == 200


@pytest.mark.parametrize(
    ("rotation", "saying"),
    [
        ({"previousSigningSecret": secret("old-key")}, "give until"),
        ({"previousSigningSecret": secret("old-key"), "until": "tomorrow"}, "tomorrow"),
        ({"previousToken": secret("old-token"), "until": SOON}, "give authSecret"),
    ],
)
def test_a_rotation_that_cannot_work_is_refused(rotation, saying):
    assert saying in faults_in({"webhook": {"a": {"port": "1", "endpoint": "/in", "rotation": rotation}}})
