"""For the editor's tests: a Sensor to edit, events to try it on, and short ways to drive the page and its routes."""

import json

import yaml
from playwright.sync_api import expect

from tests.support.tocsin import web
from tocsin.core.times import SECOND, format_time, parse_time

START = parse_time("2026-01-05T00:00:00Z")
# Everything that must not be shown has "hush" in it.
FREEZERS = """\
# The plant's freezers.
apiVersion: v1
kind: ConfigMap
metadata: {name: limits}
data:
  limits.yaml: "{f1: {warmest: -12}, f2: {warmest: -20}}"
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: cold
spec:
  dependencies:
  - {name: reading, eventSourceName: plant, eventName: reading, key: data.device}
  rules:
  - name: warm
    from: [reading]
    steps:
    # Each has its own limit.
    - lookup: {by: key, as: limit, configMap: {name: limits, key: limits.yaml}}
    - alert:
        when: data.temp > data.limit.warmest
        for:  10s   # doors open now and then
  triggers:
  - template:
      name: page
      conditions: warm
      http:
        url: SINK/hush-1
        headers: {Authorization: hush-2}
        payload:
        - {src: {dependencyName: warm, dataKey: device}, dest: device}
        - {src: {dependencyName: warm, value: hush-3}, dest: routing_key}
"""


def freezers(sink_url="http://sink.invalid"):
    return FREEZERS.replace("SINK", sink_url)


def readings():
    """One of each freezer every 5 s for two minutes. f1 is warm from 20 s to 35 s, and f2 from 60 s on."""
    for second in range(0, 120, 5):
        yield second, {"device": "f1", "temp": -5 if 20 <= second < 35 else -18}
        yield second, {"device": "f2", "temp": -15 if second >= 60 else -25}


def recording(timed):
    def event(number, second, data):
        return {
            "id": f"e{number}",
            "source": "plant",
            "subject": "reading",
            "time": format_time(START + second * SECOND),
            "data": data,
        }

    return "".join(json.dumps(event(number, *each)) + "\n" for number, each in enumerate(timed))


def post(console, task, token="", **given):
    """The status, and the lines of the answer as one."""
    headers = {"Tocsin-Command": "1", "Tocsin-Save-Token": token}
    reply = web.post(f"http://{console}/editor/{task}", json=given, headers=headers, timeout=120)
    return reply.status_code, {
        name: value for line in reply.text.splitlines() for name, value in json.loads(line).items()
    }


def shape(page, node):
    return page.locator(f'.shape[data-node="{node}"] .card')


def field(page, name):
    return page.locator("#inspector").get_by_label(name, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, words):
    """In the menu that is open."""
    page.locator("dialog.menu[open] input").fill(words)
    page.keyboard.press("Enter")


def exported(page):
    press(page, "Export")
    text = page.locator("pre.file").text_content()
    page.keyboard.press("Escape")
    return text


def spec(page):
    return yaml.safe_load(exported(page))["spec"]


def tried(page):
    """Runs a trial, and gives the numbers of firings gained, lost, changed and the same."""
    with page.expect_request(lambda request: request.url.endswith("/try")):
        page.keyboard.press("Control+Enter")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    return [int(text.replace(",", "")) for text in page.locator(".tally strong").all_text_contents()]
