"""The page of a pool's pod."""

import json

from playwright.sync_api import expect

from tests.runtime.process.test_pool_pod import member, mount
from tests.support.console import card, watched_page
from tests.support.ports import free_port
from tests.support.servers import NatsServer, Server
from tests.support.tocsin import TOCSIN


def test_members_are_listed_with_those_that_cannot_run_first_and_follow_their_edits(browser, tmp_path):
    folder, port, console = tmp_path / "members", free_port(), f"127.0.0.1:{free_port()}"
    command = [*TOCSIN, "pool", folder, "--namespace=shop", f"--listen=127.0.0.1:{port}", f"--console={console}"]
    with NatsServer(tmp_path) as bus:
        files = {"_bus": json.dumps({"url": bus.url})}
        mount(folder, files | member("good") | member("invalid", triggers=[]))
        with Server(command, port, tmp_path, {"TMPDIR": str(tmp_path)}), watched_page(browser, console) as page:
            page.goto("/")
            expect(page.locator("tbody tr")).to_contain_text(
                ["invalidSensor in a poolNot ready", "goodSensor in a poolRunning"]
            )
            page.get_by_role("link", name="invalid").click()
            expect(page.locator("#view")).to_contain_text("sensor/invalid is not running")
            expect(page.locator("#banner")).to_contain_text("triggers")

            page.goto("/#resource=sensor/good")
            expect(card(page, "say")).to_be_visible()
            mount(folder, files | member("good", 2, triggers=[{"template": {"name": "shout", "log": {}}}]))
            expect(card(page, "shout")).to_be_visible()
            mount(folder, files)
            expect(page.locator("#health")).to_have_text("Not found")
