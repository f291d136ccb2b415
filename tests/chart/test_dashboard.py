"""The dashboard's queries, on a real Prometheus that scrapes a real operator, bus server and Sensor."""

import json
import os
import re
from contextlib import ExitStack

import yaml

from tests.support.chart import CHART
from tests.support.kubelet import Kubelet
from tests.support.operator import OperatorCluster
from tests.support.ports import free_port
from tests.support.resources import managed_bus, sensor
from tests.support.servers import NatsServer, Server, program
from tests.support.tocsin import Tocsin, dependencies, manifest, web, webhooks
from tests.support.waiting import wait_until

DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())


def test_every_panel_and_variable_has_data(tmp_path):
    port, hooks, address = free_port(), free_port(), f"127.{1 + os.getpid() % 250}.252.1"
    triggers = [
        {"template": {"name": "fails", "conditions": "a", "http": {"url": f"http://127.0.0.1:{free_port()}"}}},
        {"template": {"name": "works", "conditions": "a", "log": {}}},
    ]
    read = dependencies("a", filters={"data": [{"path": "body.n", "type": "number", "value": ["1"]}]})
    with ExitStack() as stack:
        cluster = stack.enter_context(OperatorCluster(tmp_path / "cluster"))
        cluster.install()
        operator, space = stack.enter_context(cluster.operator()), cluster.restricted()
        space.create(managed_bus(replicas=1), sensor())
        (tmp_path / "nats.conf").write_text(f'http: "{address}:8222"\n')
        bus = stack.enter_context(NatsServer(tmp_path, "-c", tmp_path / "nats.conf"))
        Kubelet(space).run_silently(*Kubelet(space).new_pods("default"), address)
        documents = webhooks(hooks, "a"), manifest("Sensor", "s", dependencies=read, triggers=triggers)
        running = stack.enter_context(Tocsin(tmp_path, *documents, bus=bus.url))

        targets = [f"127.0.0.1:{each.port}" for each in (operator, running)]
        job = {"job_name": "t", "scrape_interval": "1s", "honor_labels": True, "static_configs": [{"targets": targets}]}
        (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
        flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb", f"--web.listen-address=127.0.0.1:{port}"]
        stack.enter_context(Server([program("prometheus"), *flags], port, tmp_path))

        def values(query):
            query = re.sub(r"\$(namespace|sensor)", ".*", query).replace("$__rate_interval", "1m")
            reply = web.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query})
            assert reply.status_code in (200, 503), f"{query}: {reply.text}"
            found = reply.json()["data"]["result"] if reply.is_success else []
            return [each["value"][1] for each in found if each["value"][1] != "NaN"]

        empty = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
        for variable in DASHBOARD["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            empty.append(f"count by ({label}) ({series}) unless on ({label}) vector(1)")

        def all_have_data():
            for path, number in (("a", 1), ("a", 2)):
                web.post(f"http://127.0.0.1:{hooks}/{path}", json={"n": number})
            web.get(f"http://127.0.0.1:{hooks}/a")
            empty[:] = [query for query in empty if not values(query)]
            return not empty

        try:
            wait_until(all_have_data)
        except AssertionError as error:
            raise AssertionError(f"no data for {empty}") from error
        wait_until(lambda: values("tocsin_eventbus_up") == ["1"])
        assert values("tocsin_eventbus_volume_bytes") == [str(1 << 30)]
        bus.stop()
        wait_until(lambda: values("tocsin_eventbus_up") == ["0"], "the server to be down")
