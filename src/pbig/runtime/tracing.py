"""OpenTelemetry traces. They are off unless the standard variables name a collector."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

from opentelemetry import trace
from opentelemetry.trace import INVALID_SPAN, Span, SpanKind, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_NO_SPAN, _propagator = nullcontext(INVALID_SPAN), TraceContextTextMapPropagator()
_tracer: Tracer | None = None


def configure_tracing(service: str) -> None:
    global _tracer
    if not any(map(os.environ.get, _ENDPOINTS)):
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=Resource.create({"service.name": f"pbig-{service}"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    _tracer = provider.get_tracer("pbig")


def span(
    name: str, kind: SpanKind, parent: Mapping[str, str] | None = None
) -> AbstractContextManager[Span]:
    """`parent` holds another process's trace headers. Errors' messages stay out of the span."""
    if _tracer is None:
        return _NO_SPAN
    context = None if parent is None else _propagator.extract(parent)
    return _tracer.start_as_current_span(name, context, kind, record_exception=False)


def trace_headers() -> dict[str, str]:
    """The headers that another process needs to continue the current trace."""
    headers: dict[str, str] = {}
    if _tracer is not None:
        _propagator.inject(headers)
    return headers
