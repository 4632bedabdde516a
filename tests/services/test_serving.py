"""What every service offers its operators."""

import json

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from pbig.rpc.codec import encode_tensor
from pbig.v1 import generator_pb2, generator_pb2_grpc
from tests.support.processes import Service, eventually, run_pbig


@pytest.mark.parametrize("name", ["generator", "reward"])
def test_health_and_reflection(request, name):
    full_name = f"pbig.v1.{name.title()}Service"
    with grpc.insecure_channel(request.getfixturevalue(name).target) as channel:
        assert full_name in ProtoReflectionDescriptorDatabase(channel).get_services()
        reply = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=full_name)
        )
    assert reply.status == reply.SERVING


def test_a_request_id_crosses_services_and_no_secret_is_logged(
    session, http, orchestrator, generator, reward
):
    http.headers["X-Request-Id"] = "follow-me"
    image = session.answer(0)["estimate"]["image"]
    assert http.get(image).headers["X-Request-Id"] == "follow-me"
    for service in (orchestrator, generator, reward):
        eventually(lambda service=service: "follow-me" in service.output)
        lines = [json.loads(line) for line in service.output.splitlines()]
        assert any(line.get("request_id") == "follow-me" for line in lines)
        assert session.token not in service.output
        assert image.split("=")[1] not in service.output


def test_metrics_count_by_route_template(session, orchestrator, reward):
    series = 'pbig_http_seconds_count{method="POST",route="/v1/sessions/{id}/answers",status="200"}'
    steps = 'pbig_grpc_seconds_count{code="OK",method="/pbig.v1.RewardService/Propose"}'
    before = orchestrator.metric(series), reward.metric(steps)
    session.answer(1)
    eventually(lambda: orchestrator.metric(series) == before[0] + 1, 5)
    assert reward.metric(steps) == before[1] + 1


def test_a_stop_lets_calls_under_way_finish(tmp_path, faces):
    latents = encode_tensor(faces.space.sample(64, np.random.default_rng(0)))
    request = generator_pb2.GenerateRequest(model_version=faces.version, latents=latents)
    with Service("generator", tmp_path) as service:
        with grpc.insecure_channel(service.ready().target) as channel:
            stub = generator_pb2_grpc.GeneratorServiceStub(channel)
            calls = [stub.Generate.future(request) for _ in range(6)]
            eventually(
                lambda: service.metric("pbig_batch_backlog") > 5 * 64 - 32 or calls[0].done()
            )
            assert service.stop() == 0
            assert [len(call.result().images) for call in calls] == [64] * 6


def test_the_orchestrator_stops_cleanly(start_orchestrator):
    with start_orchestrator() as service:
        assert service.stop() == 0
        assert json.loads(service.output.splitlines()[-1])["event"] == "stopped"


def test_two_services_never_share_a_port(tmp_path, generator):
    result = run_pbig(tmp_path, "serve", "generator", "--port", generator.target.split(":")[1])
    assert result.returncode == 1
    assert "already in use" in result.stderr


def test_a_bad_setting_is_named(tmp_path):
    result = run_pbig(tmp_path, "serve", "orchestrator", port="many")
    assert result.returncode == 1
    assert result.stderr.startswith("error: PBIG_PORT: ")
