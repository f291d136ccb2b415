"""The example and the commands of docs/firings.md, as a user runs them."""

import re
import shlex

import pytest
import yaml

from tests.support.commands import tocsin
from tests.support.console import ask, emit, records
from tests.support.ports import free_port
from tests.support.servers import ROOT
from tests.support.tocsin import Sink, Tocsin, web
from tests.support.waiting import wait_until

PAGE = (ROOT / "docs/firings.md").read_text()
BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL))
BUILDS = [("web", 1), ("billing", 1), ("web", 2), ("search", 1)]


def test_the_pages_example(tmp_path):
    with Sink() as sink:
        sensor = yaml.safe_load(BLOCKS["yaml"].replace("http://deployer.ops.svc", sink.url))
        with Tocsin(tmp_path, sensor) as running:
            for service, number in BUILDS:
                emit(running, "ci/build", {"body": {"service": service, "number": number}})
            wait_until(lambda: (running.status()["fired"], running.status()["pending"]) == (8, 4))
            listed, dropped, retried, logged, tried, filled = (
                ask(running, *shlex.split(line)[1:]) for line in BLOCKS["sh"].splitlines()
            )
            assert listed.out.count(" suspended ") == 4
            assert (dropped.out, retried.out) == ("dropped 1 firing\n", "retried 0 firings\n")
            assert re.fullmatch(r"ID .*\n.* deploy +billing +dropped .*\n", logged.out)
            assert "gave 4 firings: 0 new, 4 already decided" in tried.err
            assert "gave 4 firings: 0 handed over, 4 already decided" in filled.err
            assert 'reason="dropped"' in web.get(f"http://127.0.0.1:{running.port}/metrics").text
        del sensor["spec"]["triggers"][0]["suspend"]
        with Tocsin(tmp_path, sensor) as running:
            calls = sink.wait_for(2, "/deploy")
            assert sorted(tuple(call.body["body"].values()) for call in calls) == [("search", 1), ("web", 2)]
            wait_until(lambda: not running.status()["pending"])
            of_web = records(running, "firings", "--key", "web", "--trigger", "deploy")
            assert [line["outcome"] for line in of_web] == ["succeeded", "superseded"]
            assert "no firing 'abc' is pending" in ask(running, "pending", "drop", "abc", status=1).err
            assert "no trigger 'x'" in ask(running, "pending", "retry", "--trigger", "x", status=1).err
            assert "must be one of" in ask(running, "firings", "--outcome", "fine", status=1).err


@pytest.mark.parametrize(
    "line",
    [
        "pending drop",
        "pending drop '' --trigger t",
        "pending drop --trigger t --key ''",
        "failed drop , --trigger t",
        "firings --since yesterday",
        "backfill deploys --since 1h",
        "backfill sensor/deploys",
        "backfill sensor/deploys --since 1h --until 2h",
        "backfill sensor/deploys --since 2999-01-01T00:00:00Z",
    ],
)
def test_a_slip_is_refused_before_anything_is_asked(line):
    assert tocsin(*shlex.split(line), "--console", f"127.0.0.1:{free_port()}").status == 2
