import pytest

from tests.support.console import chromium


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while it is open, Playwright's loop keeps async tests from running."""
    with chromium() as browser:
        yield browser
