"""The tutorial's commands and files, as they stand in the page. tests/e2e runs its last part."""

import os
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.support.console import chromium, watched_page
from tests.support.editor import choose, field, press, tried
from tests.support.ports import free_port
from tests.support.tutorial import LOCAL, Reader, shows


def test_the_tutorial_does_what_it_says(tmp_path):
    console = f"127.0.0.1:{free_port()}"
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "NO_PROXY": "localhost",
        "TOCSIN_CONSOLE": console,
        "TOCSIN_LISTEN": f"127.0.0.1:{free_port()}",
        "TOCSIN_LOG_FORMAT": "text",
        "TOCSIN_BROWSER": "false",
    }
    with Reader(tmp_path, env, {"127.0.0.1:7778": console}) as reader:
        reader.follow(LOCAL)
        with chromium() as browser, watched_page(browser, console) as page:
            change_it_on_the_canvas(page)


def change_it_on_the_canvas(page):
    page.goto("/")
    page.get_by_role("link", name="disks").first.click()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Add between alert and tell-me").click()
    choose(page, "where")
    expect(page.locator(".sample")).to_contain_text("web-1")
    page.keyboard.type("state")
    page.keyboard.press("Enter")
    page.keyboard.type(' == "raised"')
    expect(field(page, "where")).to_have_value('data.alert.state == "raised"')
    assert tried(page) == [0, 1, 0, 1]
    expect(page.locator(".firing")).to_contain_text("cleared")
    press(page, "Discard")
    expect(page.locator("#health")).to_have_text("Draft")


def test_output_that_differs_from_the_page_is_noticed():
    assert shows("12:00 fired   key=web-1\nok", "... fired key=web-1\n\nok")
    assert not shows("12:00 fired key=web-2\nok", "... fired key=web-1\nok")
