import os

import pytest

from tests.e2e.live import Peer, Release, Space
from tests.support.resources import managed_bus, webhook_source

EVENTS = ("a", "b", "fail", "keyed", "load", "later", "secret")
_spaces = []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [(space.name, space.describe()) for space in _spaces]
    return report


def _namespace(purpose):
    if not os.environ.get("KUBECONFIG"):
        pytest.exit("these tests install Tocsin in a cluster: set KUBECONFIG to one that you can spare", returncode=2)
    _spaces.append(space := Space(purpose))
    yield space
    _spaces.remove(space)
    space.remove()


@pytest.fixture(scope="session")
def home():
    yield from _namespace("system")


@pytest.fixture(scope="session")
def space():
    yield from _namespace("apps")


@pytest.fixture(scope="session")
def release(home, space):
    release = Release(home, space)
    yield release
    release.helm("uninstall", "tocsin", "--ignore-not-found")


@pytest.fixture(scope="session")
def peer(release, space):
    """With Tocsin installed, a three-server bus, and the EventSource `hooks`."""
    release.upgrade()
    _start_hooks(space)
    return Peer(space)


@pytest.fixture
def hooks(peer, space):
    """The bus and the EventSource again, if an earlier test has deleted them."""
    _start_hooks(space)


def _start_hooks(space):
    space.apply(webhook_source(events=EVENTS), managed_bus())
    space.wait_ready("eventbus/default", "eventsources/hooks")
