import pytest

from tests.support.console import chromium
from tests.support.tocsin import Sink


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while it is open, Playwright's loop keeps async tests from running."""
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def sink():
    with Sink() as sink:
        yield sink
