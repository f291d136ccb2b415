import pytest
import structlog


@pytest.fixture(autouse=True)
def no_logs():
    with structlog.testing.capture_logs():
        yield
