from aiohttp.test_utils import TestClient, TestServer
from structlog.testing import capture_logs

from tocsin.console.site import site


async def test_a_handler_that_breaks_is_logged_without_its_words():
    async def broken(_):
        raise KeyError("s3cret")

    async with TestClient(TestServer(site(broken))) as client:
        with capture_logs() as logs:
            reply = await client.get("/api/state")
        assert (reply.status, "s3cret" in await reply.text()) == (500, False)
        assert (await client.get("/static/none")).status == 404
    assert [(line["log_level"], line["route"], line["cause"]) for line in logs] == [("error", "/api/state", "KeyError")]
    assert "test_unexpected_errors.py" in logs[0]["origin"]
