"""Traces, as a real OTLP collector's endpoint receives them."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.client import Session
from tests.support.launching import FORKED
from tests.support.processes import Redis, Up, eventually, operator


@pytest.fixture
def received(monkeypatch):
    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "100")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield bodies
        server.shutdown()


def test_a_trace_crosses_http_grpc_and_celery_and_holds_no_secret(received, tmp_path):
    def spans(trace):
        return {
            (
                next(
                    a.value.string_value
                    for a in part.resource.attributes
                    if a.key == "service.name"
                ),
                span.name,
            )
            for body in received[:]
            for part in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in part.scope_spans
            for span in scope.spans
            if span.trace_id.hex() == trace * 32
        }

    with (
        Redis(tmp_path / "redis") as redis,
        Up(tmp_path, "--redis", redis.url, program=FORKED) as up,
    ):
        with operator(up.ready().url) as http:
            session = Session(http)
            http.headers["traceparent"] = f"00-{'a' * 32}-{'1' * 16}-01"
            image = session.answer(0)["estimate"]["image"]
            session.pixels(image)
            http.headers["traceparent"] = f"00-{'b' * 32}-{'1' * 16}-01"
            job = {"kind": "maml", "model": "faces", "person": {"judge": "colour"}, "galleries": 1}
            http.post(
                "/v1/jobs", json=job | {"steps": 1, "held_out_targets": 1, "held_out_answers": 1}
            )
        eventually(lambda: ("pbig-worker", "job maml") in spans("b"))
    assert spans("a") >= {
        ("pbig-orchestrator", "POST /v1/sessions/{id}/answers"),
        ("pbig-reward", "/pbig.v1.RewardService/Propose"),
        ("pbig-generator", "/pbig.v1.GeneratorService/Generate"),
    }
    for secret in (session.token, image.partition("=")[2]):
        assert secret.encode() not in b"".join(received)
