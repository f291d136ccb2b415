"""Spans, through the OpenTelemetry SDK. It is imported only if `sends_spans`. A span holds no event data."""

import atexit
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

import structlog

from tocsin import __version__
from tocsin.core.errors import needs_extra

with needs_extra("otel"):
    from opentelemetry import trace
    from opentelemetry.context import Context
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

log = structlog.get_logger()

PRODUCER, CLIENT = trace.SpanKind.PRODUCER, trace.SpanKind.CLIENT
_FLUSH_SECONDS = 2
_W3C = TraceContextTextMapPropagator()


class _Exporter(OTLPSpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        """The SDK's own complaint can quote the endpoint's password, so it is shown at debug level only."""
        result = SpanExportResult.FAILURE
        try:
            result = super().export(spans)
        finally:
            if result is not SpanExportResult.SUCCESS:
                log.warning("spans were dropped: the OTLP endpoint must take them over HTTP", count=len(spans))
        return result


@cache
def tracer() -> trace.Tracer:
    """Spans wait in a bounded queue for a thread of the SDK's, so a collector that is away holds up nothing."""
    ours = {"service.name": "tocsin", "service.version": __version__, "host.name": os.uname().nodename}
    provider = TracerProvider(
        resource=Resource.create(ours).merge(OTELResourceDetector().detect()), shutdown_on_exit=False
    )
    provider.add_span_processor(BatchSpanProcessor(_Exporter()))
    # Nor does it hold up the end of the process. The thread is started now, since none may be at exit.
    ending = threading.Event()

    def flush_at_the_end() -> None:
        ending.wait()
        provider.shutdown()

    (flushing := threading.Thread(target=flush_at_the_end, daemon=True)).start()
    atexit.register(flushing.join, _FLUSH_SECONDS)
    atexit.register(ending.set)
    return provider.get_tracer("tocsin", __version__)


class Span:
    def __init__(self, span: trace.Span) -> None:
        self._span = span
        carrier: dict[str, str] = {}
        _W3C.inject(carrier, trace.set_span_in_context(span))
        self.traceparent = carrier.get("traceparent", "")

    def note(self, name: str, value: str) -> None:
        self._span.set_attribute(name, value)

    def fail(self, kind: str) -> None:
        self._span.set_status(trace.StatusCode.ERROR, kind)


@contextmanager
def span(
    name: str, kind: trace.SpanKind, parent: str, attributes: Mapping[str, str], others: Iterable[str] = ()
) -> Iterator[Span]:
    """`parent` and `others`, to which it is linked, are traceparents. Without a parent it begins a trace."""
    links = [trace.Link(trace.get_current_span(_context(each)).get_span_context()) for each in others]
    started = tracer().start_span(name, _context(parent), kind, attributes, links)
    try:
        yield Span(started)
    finally:
        started.end()


def _context(traceparent: str) -> Context:
    return _W3C.extract({"traceparent": traceparent}, Context())
