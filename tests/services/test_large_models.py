"""A generator with 1.5 GiB, which finds slow, large and damaged models that 0.2.0 stored."""

import itertools
import time
from types import SimpleNamespace

import grpc
import numpy as np
import pytest

from pbig.models.catalog import Catalog
from pbig.models.folder import GENERATOR
from pbig.rpc.codec import encode_tensor
from pbig.runtime.settings import Settings
from pbig.v1 import generator_pb2 as pb
from pbig.v1 import generator_pb2_grpc
from tests.support import large_models
from tests.support.processes import Service, eventually

# It notes each latent's first value, and then waits for as long as there is a file `hold`.
SLOWLY = """with open("drawn", "a") as log: print(*noise[:, 0].tolist(), file=log)
        time.sleep(0.25)
        while pathlib.Path("hold").exists(): time.sleep(0.01)"""
_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def pod(tmp_path_factory):
    home, path = tmp_path_factory.mktemp("pod"), tmp_path_factory.mktemp("large")
    catalog = Catalog(Settings(home=home))
    folders = (
        large_models.custom(path / "slow", SLOWLY),
        large_models.stylegan2(path / "huge", (8,) * 7 + (512, 512)),
        large_models.stylegan2(path / "judged", (8,) * 7, (8,) * 6 + (512,)),
        large_models.stylegan2(path / "damaged", (8, 8)),
    )
    versions = {f.manifest.name: large_models.offer_unchecked(catalog, f) for f in folders}
    weights = catalog.named("damaged").path / GENERATOR
    weights.write_bytes(weights.read_bytes()[:-2] + b"\0\1")
    settings = {"generator_megabytes": 1536, "max_backlog_seconds": 4, "device": "cpu"}
    with (
        Service("generator", home, **settings) as service,
        grpc.insecure_channel(service.ready().target) as channel,
    ):
        stub = generator_pb2_grpc.GeneratorServiceStub(channel)
        for name in ("slow", "judged"):
            stub.Warm(pb.WarmRequest(model_version=versions[name]))
        yield SimpleNamespace(service=service, stub=stub, catalog=catalog, home=home, **versions)


class Held:
    """The slow model, stuck in a picture until `release`."""

    def __init__(self, pod):
        self._pod = pod
        (pod.home / "hold").touch()
        (pod.home / "drawn").write_text("")
        self._first = self.ask(*numbers(1))
        eventually(lambda: (pod.home / "drawn").read_text())

    def ask(self, *firsts, speculative=False, waiting=None):
        """Returns once `waiting` pictures are in the queue."""
        latents = encode_tensor(np.float32([[first, 0, 0, 0] for first in firsts]))
        request = pb.GenerateRequest(
            model_version=self._pod.slow, latents=latents, speculative=speculative
        )
        call = self._pod.stub.Generate.future(request)
        if waiting is not None:
            self.await_backlog(waiting)
        return call

    def await_backlog(self, count):
        eventually(lambda: self._pod.service.metric("pbig_batch_backlog") == count)

    def release(self, *calls):
        """What was drawn after the first picture, once these calls have their replies."""
        (self._pod.home / "hold").unlink(missing_ok=True)
        for call in (self._first, *calls):
            call.result()
        return list(map(float, (self._pod.home / "drawn").read_text().split()))[1:]


def numbers(count):
    return [next(_numbers) / 64 for _ in range(count)]


@pytest.fixture
def held(pod):
    yield (held := Held(pod))
    held.release()


def request(version, count=1, kind=pb.GenerateRequest, dim=8):
    return kind(model_version=version, latents=encode_tensor(np.ones((count, dim))))


def test_only_models_that_fit_and_are_whole_are_offered(pod):
    models = {model.name: model for model in pod.stub.ListModels(pb.ListModelsRequest()).models}
    assert {n: m.has_discriminator for n, m in models.items()} == {
        "faces": True,
        "judged": False,
        "slow": False,
    }
    assert 0 < models["faces"].seconds_per_picture < 0.25 <= models["slow"].seconds_per_picture
    assert pod.catalog.footprint(pod.catalog.named("slow"), "cpu")
    for said in ("too large to offer", "its discriminator is left out", "is damaged"):
        assert said in pod.service.output


def test_what_does_not_fit_is_refused_with_its_cause(pod):
    generate, discriminate = pod.stub.Generate.future, pod.stub.Discriminate.future
    for call, cause in (
        (generate(request(pod.huge)), "GiB of memory to draw a picture"),
        (generate(request(pod.damaged)), "is damaged"),
        (discriminate(request(pod.judged, kind=pb.DiscriminateRequest)), "is left out"),
    ):
        assert cause in call.exception().details()
    assert len(pod.stub.Generate(request(pod.judged, 2)).images) == 2


def test_a_fast_model_waits_for_no_slow_picture(pod, held, faces):
    assert len(pod.stub.Generate(request(faces.version, 3, dim=40), timeout=30).images) == 3


def test_callers_take_turns_and_speculation_comes_last(held):
    guess, a, b, c, x, y = numbers(6)
    calls = (
        held.ask(guess, speculative=True, waiting=1),
        held.ask(a, b, c, waiting=4),
        held.ask(x, y, waiting=6),
    )
    assert held.release(*calls) == [a, x, b, y, c, guess]


def test_a_picture_is_drawn_once_and_a_real_request_promotes_it(held):
    unwanted, wanted, other = numbers(3)
    guesses = held.ask(unwanted, wanted, speculative=True, waiting=2)
    real = held.ask(other, wanted, waiting=3)
    assert held.release(guesses, real) == [other, wanted, unwanted]
    again = held.ask(wanted)
    assert held.release(again) == [other, wanted, unwanted]
    assert again.result().images[0] == real.result().images[1] == guesses.result().images[1]


def test_cancelled_speculation_is_dropped_and_is_no_load(pod, held):
    *unwanted, wanted, other = numbers(6)
    guesses = held.ask(*unwanted, wanted, speculative=True, waiting=5)
    time.sleep(0.6)  # If they counted, the average would be past 1.5 by now, and stay there.
    eventually(lambda: pod.service.metric("pbig_generator_load") < 1.5)
    real = held.ask(wanted, other, waiting=6)
    guesses.cancel()
    held.await_backlog(2)
    assert held.release(real) == [wanted, other]


def test_a_slow_queue_is_bounded_by_its_seconds(held):
    assert held.ask(*numbers(17)).exception().code() == grpc.StatusCode.RESOURCE_EXHAUSTED
