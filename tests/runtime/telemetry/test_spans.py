"""Spans, as a collector on loopback gets them."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.ports import free_port
from tests.support.waiting import wait_until

TRACE, SENDER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


@pytest.fixture
def collected(monkeypatch):
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            scopes = [scope for resource in request.resource_spans for scope in resource.scope_spans]
            spans.extend(span for scope in scopes for span in scope.spans if self.path == "/v1/traces")
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            """Keeps the tests' output clean."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        # Far off, so that only the end of the process sends them.
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")
        yield spans
        server.shutdown()


def test_a_trace_runs_from_the_sender_through_each_attempt_to_the_receiver(nats_rig, collected):
    rig = nats_rig
    rig.sink.answer = lambda call: 503 if len(rig.sink.calls) == 1 else 200
    retrying = rig.call(conditions="a && b", atLeastOnce=True, retryStrategy={"steps": 2, "duration": "10ms"})
    running = rig.start(rig.source(), rig.sensor(retrying))
    rig.send("b", "a card number")
    rig.post("a", "a card number", traceparent=f"00-{TRACE}-{SENDER}-01")
    calls = rig.sink.wait_for(2)
    running.stop()

    other, published, *attempts = sorted(collected, key=lambda span: span.start_time_unix_nano)
    assert (published.name, published.trace_id.hex(), published.parent_span_id.hex()) == (
        "publish src/a",
        TRACE,
        SENDER,
    )
    assert (other.name, other.parent_span_id) == ("publish src/b", b"")
    assert [(each.parent_span_id, each.links[0].span_id) for each in attempts] == [
        (published.span_id, other.span_id)
    ] * 2
    assert [each.status.message for each in attempts] == ["the receiver answered 503", ""]
    assert [call.headers["traceparent"][:52] for call in calls] == [
        f"00-{TRACE}-{each.span_id.hex()}" for each in attempts
    ]
    assert "card" not in str(collected)


def test_a_collector_that_is_away_holds_up_nothing(nats_rig, monkeypatch):
    settings = {"EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}", "EXPORTER_OTLP_TIMEOUT": "1"}
    for name, value in (settings | {"BSP_SCHEDULE_DELAY": "50"}).items():
        monkeypatch.setenv(f"OTEL_{name}", value)
    running = nats_rig.start(nats_rig.source(), nats_rig.sensor(nats_rig.call()))
    nats_rig.send("a", 1)
    nats_rig.sink.wait_for(1)
    wait_until(lambda: "spans were dropped" in running.log.read_text(), "a warning")
    running.stop()
    assert running.process.returncode == 0
