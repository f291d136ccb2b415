"""`console -n` in a browser, against real pods."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.console import card, chromium, figure, search, started, watched_page
from tests.support.editor import shape, tried
from tests.support.resources import dependency, sensor
from tests.support.servers import program

pytestmark = pytest.mark.timeout(900)
SLOW = 120_000


@pytest.fixture
def page(space, peer, hooks, monkeypatch):
    """Of the whole namespace, with the Sensor `viewed`, whose trigger always fails and which has a misspelt name."""
    trigger = {"template": {"name": "call", "conditions": "later", "http": {"url": peer.url("viewed", status=500)}}}
    unheard = {"template": {"name": "say", "conditions": "latre", "log": {}}}
    space.apply(sensor("viewed", dependencies=[dependency("later"), dependency("latre")], triggers=[trigger, unheard]))
    try:
        space.wait_ready("eventbus/default", "eventsources/hooks", "sensors/viewed")
        monkeypatch.setenv("PATH", str(Path(program("kubectl")).parent), prepend=os.pathsep)
        with (
            chromium() as browser,
            started("console", "--no-browser", "-n", space.name, seconds=600) as console,
            watched_page(browser, console.stdout.readline().split("/")[2]) as page,
        ):
            yield page
    finally:
        space.kubectl("delete", "sensors.tocsin.dev/viewed", "--ignore-not-found")


def test_a_sensor_is_found_in_the_list_retried_searched_and_followed_to_its_next_pod(space, peer, page):
    health = page.locator("#health")
    peer.send("later", {"n": 1})
    firing = peer.wait_for_calls("viewed", 1)[0]["id"]
    page.goto("/")
    page.get_by_label("Filter by name").fill("sensor/viewed")
    page.locator("a.title").click()
    expect(health).to_have_text("Running", timeout=SLOW)
    expect(card(page, "hooks/latre")).to_contain_text("did you mean later?")
    expect(card(page, "call")).to_contain_text("1 failed")
    expect(search(page, firing).locator(".callout").first).to_contain_text("failed for good")

    page.locator("#tabs").get_by_text("Failed").click()
    page.get_by_role("button", name="Retry", exact=True).click()
    expect(page.locator("tbody tr")).to_contain_text("Failed again")
    assert peer.wait_for_calls("viewed", 2)[1]["id"] == firing

    # The new pod has received nothing, and still has the failure.
    space.kubectl("delete", "pods", "--selector=sensor-name=viewed")
    expect(figure(page.locator("main"), "Received")).to_have_text("0", timeout=SLOW)
    expect(figure(page.locator("main"), "Failed")).to_have_text("1")
    expect(health).to_have_text("Running", timeout=SLOW)

    viewing = page.url
    page.get_by_text("Edit", exact=True).click()
    expect(shape(page, "trigger/0")).to_be_visible()
    *differences, same = tried(page)
    assert (differences, same > 0) == ([0, 0, 0], True)
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_hidden()
    assert len(peer.wait_for_calls("viewed", 2)) == 2
    page.goto(viewing)
    expect(health).to_have_text("Running", timeout=SLOW)

    space.delete("sensors/viewed")
    expect(health).to_have_text("Not found", timeout=SLOW)
