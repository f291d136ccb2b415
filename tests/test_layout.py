import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

from tests.support.servers import ROOT

HEAVY = {
    "lark", "lupa", "jq", "gotpl", "httpx", "aiohttp", "kubernetes", "kopf", "rich", "cryptography", "nats",
    "aiokafka", "aiomqtt", "aio_pika", "redis", "aiobotocore", "botocore", "grpc", "aiosmtplib", "watchfiles",
    "sqlalchemy", "psycopg", "cassandra", "apprise",
}  # fmt: skip


def modules_after(code):
    script = f"import sys; {code}; print(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_operator_is_a_source_root_and_never_a_package():
    # As a package it would hide the standard library's operator module.
    assert not (ROOT / "operator/__init__.py").exists()


def test_importing_the_models_loads_no_heavy_library():
    loaded = modules_after(
        "from tocsin.resources.loading.manifests import EventSource, Sensor;"
        "EventSource.model_json_schema(); Sensor.model_json_schema()"
    )
    assert {"tocsin.sources.brokers.kafka", "tocsin.triggers.slack", "tocsin.engine.spec.model"} <= loaded
    # structlog imports rich for its own tracebacks, wherever rich is installed.
    assert (loaded - modules_after("import structlog")) & HEAVY == set()


def test_a_pod_loads_only_the_models_of_its_own_kind():
    loaded = modules_after("from tocsin.resources.loading.validation import model_of; model_of('Sensor')")
    assert "tocsin.resources.models.sensor" in loaded
    assert "tocsin.sources.registry" not in loaded


def test_a_manifest_loads_only_the_connectors_that_it_uses():
    source = {"kind": "EventSource", "metadata": {"name": "s"}, "spec": {"calendar": {"a": {"interval": "1s"}}}}
    loaded = modules_after(f"from tocsin.resources.loading.validation import check; check({source})")
    assert "tocsin.sources.calendar" in loaded
    assert not loaded & {"tocsin.sources.brokers", "tocsin.sources.cloud", "tocsin.sources.http.webhook"}


def test_no_two_modules_import_each_other():
    graph = grimp.build_graph("tocsin", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # A longer ring counts too, and so does an import inside a function or for types alone.
    TopologicalSorter(imports).prepare()
