"""Who may ask the console port, what it keeps to itself, and what it costs a pod that nobody asks."""

import json
import os
import subprocess
import sys
from collections import deque
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.console import emit, records
from tests.support.tocsin import Sink, Tocsin, dependencies, manifest, web
from tests.support.waiting import wait_until
from tocsin.console.ring import Numbering
from tocsin.core.note import Note


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"token": "hush-1"}}
    with Sink() as sink:
        sink.answer = lambda call: 500
        http = {
            "url": sink.url.replace("//", "//user:hush-2@") + "/hook/hush-3?token=hush-4",
            "headers": {"X-Key": "hush-5"},
            "secureHeaders": [{"name": "X-Token", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}}],
        }
        sensor = manifest(
            "Sensor", "ci", dependencies=dependencies("a"), triggers=[{"template": {"name": "call", "http": http}}]
        )
        with Tocsin(tmp_path_factory.mktemp("port"), secret, sensor) as running:
            yield running


def request(running, path, method="GET", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return web.request(method, f"http://{running.console}{path}", headers=headers)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:54321", "Origin": "http://localhost:54321"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "127.0.0.1"}, 200),
        ({"Host": "tocsin.example:7778"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "192.0.2.1:7778"}, 403),
        ({"Host": "localhost:x"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
    ],
    ids=str,
)
def test_only_its_own_host_and_origin_are_answered(running, headers, status):
    assert request(running, "/api/overview", **headers).status_code == status


def test_a_command_needs_post_and_its_header(running):
    assert request(running, "/api/drop?all=1").status_code == 404
    assert request(running, "/api/drop?all=1", "POST").status_code == 403
    assert request(running, "/api/drop", "POST", Tocsin_Command="1").status_code == 400
    assert request(running, "/api/drop?all=1", "POST", Tocsin_Command="1").status_code == 200
    preflight = request(running, "/api/drop", "OPTIONS", Origin="https://site.example")
    assert (preflight.status_code, preflight.headers.get("Access-Control-Allow-Origin")) == (403, None)


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/api/overview", "/missing"])
def test_every_answer_has_the_content_policy(running, path):
    policy = request(running, path).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("query", ["notes?limit=-1", "keys?limit=many", "events?since=1h", "why"])
def test_a_bad_parameter_is_named(running, query):
    reply = request(running, f"/api/{query}")
    assert "problem" in json.loads(reply.text.splitlines()[-1])


def test_no_credential_appears(running):
    sent = emit(running, "src/a", {})
    wait_until(lambda: records(running, "failed", "list"))
    routes = ("overview", "graph", "state", "notes", "firings", "failed", f"why?id={sent}")
    answers = {route: request(running, f"/api/{route}").text for route in routes}
    assert all("call" in answers[route] for route in routes if route != "state")
    assert '"name":"login"' in answers["graph"]
    assert "hush" not in "".join(answers.values())


def test_a_pod_loads_nothing_for_the_console_until_it_is_asked():
    program = (
        "import sys, aiohttp.web, tocsin.runtime.process.process; before = set(sys.modules); "
        "import tocsin.console.app; print(*sorted(set(sys.modules) - before))"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert loaded == ["tocsin.console", "tocsin.console.app", "tocsin.console.protocol", "tocsin.console.site"]


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 1))))
def test_each_viewer_gets_every_note_once_or_is_told(looks):
    ring = deque(maxlen=8)
    numbering, written = Numbering(), 0
    cursors, seen = [numbering.cursor] * 2, [0, 0]
    for added, viewer in looks:
        ring.extend(Note(written + n, "node", "passed", "", None) for n in range(added))
        written += added
        notes, missed = numbering.after(ring, [cursors[viewer]])
        due = list(range(seen[viewer], written))
        assert [note.time for note in reversed(notes)] == due[-8:]
        assert missed == (len(due) > 8) or len(due) == 8
        cursors[viewer], seen[viewer] = numbering.cursor, written


@pytest.mark.parametrize(
    ("line", "offered"),
    [("tocsin ta", "tap"), ("tocsin failed re", "retry"), ("tocsin why --ke", "--key"), ("tocsin tap -o j", "jsonl")],
)
def test_completion_works_in_bash(line, offered):
    script = """
        eval "$(tocsin --show-completion bash)"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        $(complete -p tocsin | sed -E 's/.*-F (\\S+).*/\\1/') tocsin
        echo "${COMPREPLY[@]}"
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["bash", "-c", script, "bash", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.stdout.split() == [offered], done.stderr
