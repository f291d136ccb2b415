"""For the console's tests: a browser, a busy Sensor to look at, and quick ways to ask a running Tocsin."""

import asyncio
import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import nats
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from tests.support.commands import tocsin
from tests.support.servers import ROOT
from tests.support.tocsin import TOCSIN, web
from tests.support.waiting import wait_until

FREEZERS = 10_000
expect.set_options(timeout=30_000)


def ask(running, *arguments, status=0):
    """Like Tocsin.ask, but in this process, which is several times as quick."""
    done = tocsin(*arguments, "--console", running.console)
    assert done.status == status, done.out + done.err
    return done


def records(running, *arguments):
    return [json.loads(line) for line in ask(running, *arguments, "-o", "jsonl").out.split("\n") if line]


def emit(running, subject, data, event_id=""):
    source, event = subject.split("/")
    query = {"source": source, "event": event, "id": event_id}
    reply = web.post(f"http://{running.console}/api/emit", params=query, json=data, headers={"Tocsin-Command": "1"})
    assert reply.status_code == 200, reply.text
    return json.loads(reply.content.splitlines()[-1])["id"]


def publish(bus, subject, bodies):
    """Many events at once, straight to a nats-server. `bodies` has each one's data by its ID."""
    source, name = subject.split("/")

    async def send():
        client = await nats.connect(bus.url)
        for event_id, data in bodies.items():
            event = {"id": event_id, "source": source, "subject": name, "data": data}
            await client.publish(f"default.{source}.{name}", json.dumps(event).encode())
        await client.flush(60)
        await client.close()

    # Playwright has a loop running in this thread.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, send()).result()


@contextmanager
def started(*arguments, seconds=90, **options):
    """A command that runs until it is stopped."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*TOCSIN, *arguments], **pipes, **options) as process:
        # A test that waits for a line that never comes then fails soon.
        (limit := threading.Timer(seconds, process.terminate)).start()
        try:
            yield process
        finally:
            limit.cancel()
            process.terminate()


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("THE CONSOLE'S PAGE IS NOT TESTED: there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def watched_page(browser, console, width=1440, height=900, **options):
    """No test may cause a script error, break the content policy, or reach any other address."""
    base, faults = f"http://{console}/", []
    with browser.new_context(viewport={"width": width, "height": height}, base_url=base, **options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: "Failed to load resource" in said.text or faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(base) or faults.append(sent.url))
        yield page
    assert not faults, faults


def card(page, name):
    return page.locator(".card", has=page.get_by_title(name, exact=True)).first


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def connector(page, start, end):
    return page.locator(f'.connector[data-from="{start}"][data-into="{end}"]')


def figure(within, label):
    return within.locator(f".figures div:has(dt:text-is('{label}')) dd")


def search(page, wanted):
    page.get_by_label("Event or firing ID").fill(wanted)
    page.keyboard.press("Enter")
    return page.locator("#inspector")


def freezer_manifests(sink_url):
    """The temperature-alerts example, with a filter, a join, a dead letter and an action that can fail added."""
    source, limits, sensor = yaml.safe_load_all(
        (ROOT / "examples/temperature-alerts/temperature-alerts.yaml").read_text()
    )
    source["spec"]["generator"]["telemetry"]["timer"]["rate"] = 8
    spec = sensor["spec"]
    spec["rules"][0]["steps"][1]["alert"] |= {"for": "1s", "escalateAfter": "3s"}
    is_open = {"data": [{"path": "door", "type": "string", "value": ["open"]}]}
    spec["dependencies"].append(
        {"name": "door", "eventSourceName": "doors", "eventName": "moved", "key": "data.device", "filters": is_open}
    )
    spec["rules"].append({"name": "left-open", "join": {"conditions": "warm && door", "within": "1h"}})
    headers = {"Authorization": "Bearer inline-credential"}
    ticket = {"url": f"{sink_url}/tickets?token=inline-credential", "payloadFrom": "left-open", "headers": headers}
    spec["triggers"].append(
        {
            "template": {"name": "open-ticket", "conditions": "left-open", "http": ticket},
            "atLeastOnce": True,
            "retryStrategy": {"steps": 2, "duration": "50ms"},
            "dlqTrigger": {"template": {"name": "park", "http": {"url": f"{sink_url}/parked"}}, "atLeastOnce": True},
        }
    )
    return source, limits, sensor


def fill_freezers(running, bus):
    """Every freezer reports once. freezer-2 is too warm with its door open, which makes a firing that fails."""
    readings = {f"census-{n}": {"device": f"freezer-{n}", "temp": -19 - n % 7 / 2} for n in range(3, FREEZERS + 1)}
    publish(bus, "freezers/telemetry", readings)
    publish(bus, "doors/moved", {f"shut-{n}": {"device": f"freezer-{n}", "door": "shut"} for n in range(40)})
    wait_until(lambda: running.status()["keys"] == FREEZERS, "every key")
    emit(running, "doors/moved", {"device": "freezer-2", "door": "open"}, "door-left-open")
    wait_until(lambda: running.status()["failed"], "a failed firing")
