"""On a real Prometheus, which scrapes itself and a target that is down."""

import json
import re

import pytest
import yaml

from tests.support.ports import free_port
from tests.support.servers import ROOT, Server, program
from tests.support.sources import Recorder, entry
from tests.support.tocsin import Sink, Tocsin, web
from tests.support.waiting import eventually, wait_until
from tocsin.core.clock import wall_clock
from tocsin.core.times import MINUTE, parse_time


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("prometheus"), free_port()
    ports = {"self": port, "shop": free_port()}
    jobs = [{"job_name": job, "static_configs": [{"targets": [f"127.0.0.1:{at}"]}]} for job, at in ports.items()]
    (folder / "config.yaml").write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
    flags = ["--config.file=config.yaml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
    with Server([program("prometheus"), *flags], port, folder):
        url = f"http://127.0.0.1:{port}"
        wait_until(lambda: web.get(f"{url}/api/v1/query?query=up").text.count('"job"') == 2, "both targets")
        yield url


async def outcome(url, query):
    async with (seen := Recorder()).running(entry("prometheus", url=url, query=query, interval="1h"), wait=False):
        await eventually(lambda: seen.saved or seen.failures)
    return seen.data or str(seen.failures[0])


async def test_each_series_is_an_event(url):
    [down, itself] = await outcome(url, 'sort(up{job="shop"} or up{job="self"} + 2)')
    assert (down["labels"]["job"], down["value"], itself["labels"]["job"]) == ("shop", 0, "self")
    assert abs(parse_time(down["time"]) - wall_clock()) < MINUTE
    assert [(data["labels"], data["value"]) for data in await outcome(f"{url}/", "0/0")] == [({}, None)]


@pytest.mark.parametrize(("query", "said"), [("up{", "parse error"), ("up[1m]", "instant vector")])
async def test_a_query_at_fault_is_explained(url, query, said):
    assert said in await outcome(url, query)


def test_the_example_pages_once_for_the_target_that_is_down(url, tmp_path):
    with Sink() as sink:
        text = (ROOT / "examples/prometheus-page/prometheus-page.yaml").read_text()
        for there, here in {
            "http://localhost:9090": url,
            "json://localhost:8080": sink.url.replace("http", "json"),
            "interval: 30s": "interval: 200ms",
            "for: 2m": "for: 1s",
        }.items():
            assert there in text
            text = text.replace(there, here)
        with Tocsin(tmp_path, *yaml.safe_load_all(text)):
            pages = [call.body for call in sink.wait_for(1)]
    assert [page["type"] for page in pages] == ["failure"]
    assert re.fullmatch(r"shop/\S+ is down", pages[0]["title"])
