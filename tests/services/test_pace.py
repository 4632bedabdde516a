"""Deadlines follow a model's pace, and health checks end the calls to a frozen generator."""

import asyncio

import pytest

from pbig.errors import UnavailableError
from pbig.rpc import replicas
from pbig.rpc.pace import Pace
from pbig.rpc.tls import TlsSettings
from pbig.v1.generator_pb2 import ListModelsRequest
from pbig.v1.generator_pb2_grpc import GeneratorServiceStub


def test_deadlines():
    (pace := Pace()).note_listed({"faces": 0.002})
    assert pace.deadline("faces") == pytest.approx(15, abs=0.1)
    pace.note_listed({"faces": 0.002, "large": 10, "new": 0})
    assert pace.deadline("large") > 16 * 5 * 10  # Sixteen people's screens.
    assert 15 + 10 < pace.deadline("faces") < 60
    assert (pace.is_fast("new"), pace.is_slow("new")) == (False, False)
    assert pace.deadline("new") > 300


def test_a_replica_that_has_not_drawn_a_model_yet_leaves_its_pace_as_it_was():
    pace = Pace()
    for seconds in (10, 0):
        pace.note_listed({"large": seconds})
    assert pace.seconds("large") == 10


def test_a_version_that_is_no_longer_listed_is_timed():
    pace = Pace()
    for seconds in (30, 0.01, 0.02):  # The first call loaded it.
        pace.note_timed("old", seconds)
    assert pace.is_fast("old")


async def test_a_long_deadline_is_not_waited_out_on_the_only_replica(generator, monkeypatch):
    monkeypatch.setattr(replicas, "_SILENCE_SECONDS", 1)
    only = replicas.Replicas("generator", generator.target, GeneratorServiceStub, TlsSettings())
    await only.check()
    with generator.frozen(), pytest.raises(UnavailableError, match="froze"):
        await asyncio.wait_for(only.call("ListModels", ListModelsRequest(), seconds=3600), 30)
    assert (await only.call("ListModels", ListModelsRequest())).models
    await only.close()
