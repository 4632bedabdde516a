"""An embedding's time budget, on a clock that only drawing moves."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import pbig
from pbig.errors import InvalidInputError
from pbig.jobs.records import Job
from pbig.models.perception import learning, looking, regression
from pbig.models.perception.features import PerceptualFeatures
from pbig.models.perception.recipe import EmbeddingRecipe
from pbig.models.perception.record import samples_of
from pbig.search.space import SearchSpace


class Slow:
    """Its first three latent values are its colour. With `noisy`, no latent says anything."""

    space, parts = SearchSpace(prior="uniform", noise_dim=6), ()

    def __init__(self, seconds, side=8, noisy=False):
        self.now, self.batches = 0, []
        self._seconds, self._side, self._rng = seconds, side, noisy and np.random.default_rng(1)

    def generate(self, latents):
        self.now += self._seconds * len(latents)
        self.batches.append(len(latents))
        colours = self._rng.uniform(-1, 1, (len(latents), 3)) if self._rng else latents[:, :3]
        levels = (128 + 100 * colours).astype(np.uint8)
        return np.broadcast_to(levels[:, None, None], (len(levels), self._side, self._side, 3))


@pytest.fixture
def learn(random_resnet, monkeypatch):
    perceive = PerceptualFeatures(random_resnet, torch.device("cpu"))

    def learn(model, report=lambda *_: None, **recipe):
        for module in (learning, looking, regression):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: model.now))
        return learning.learn_embedding(model, perceive, EmbeddingRecipe(**recipe), report)

    return learn


def test_a_slow_model_ends_within_the_budget_and_records_its_samples(learn):
    fitted = learn(model := Slow(2))
    assert 300 < model.now <= 360
    assert fitted.samples == sum(model.batches) == samples_of(fitted.artifact("0" * 32))
    assert fitted.explained > 0.5


def test_a_number_of_samples_alone_has_no_budget(learn):
    assert learn(Slow(100), samples=128).samples == 128
    assert learn(Slow(1), samples=128, seconds=100).samples == 85


def test_a_hopeless_pace_is_refused_early(learn):
    with pytest.raises(InvalidInputError, match="at 20 s a picture, the time budget"):
        learn(model := Slow(20))
    assert model.now <= 60


def test_samples_that_explain_little_give_no_embedding(learn):
    with pytest.raises(InvalidInputError, match=r"gave 77 samples, which explain \d% of"):
        learn(Slow(4, noisy=True))


def test_remainders_own_up_to_what_few_samples_leave_unexplained(learn):
    """Two random pictures are 1 apart, also where a network has learned its samples by heart."""
    embedding = learn(model := Slow(0, noisy=True), samples=128).embedding
    outputs = embedding(torch.from_numpy(model.space.sample(64, np.random.default_rng(5))))
    assert 0.6 < 2 * outputs[:, sum(embedding.sizes) :].square().mean(0) @ embedding.shares < 1.4


def test_the_fit_skips_steps_to_keep_the_budget(learn):
    model = Slow(0)

    def each_step_takes_a_second(_, doing):
        model.now += doing.startswith("fitting")

    fitted = learn(model, each_step_takes_a_second, samples=128, seconds=100, epochs=1000)
    assert 90 < model.now <= 101
    assert fitted.explained > 0.5


@pytest.mark.parametrize(("side", "most"), [(128, 32), (512, 2)])
def test_a_batch_has_a_bounded_number_of_pixels(learn, side, most):
    learn(model := Slow(0, side), samples=128, epochs=1)
    assert max(model.batches) == most


def test_a_large_latent_takes_none():
    model = pbig.Model.from_callable(lambda z: z[:, :192].view(-1, 3, 8, 8).tanh(), 1025)
    with pytest.raises(InvalidInputError, match="more than 1,024 latent values takes no embedding"):
        model.learn_embedding()


def test_a_job_that_was_stored_with_its_samples_still_gets_them_all():
    spec = {"kind": "embedding", "model_version": "a" * 32, "seed": 0, "samples": 24576}
    job = Job.model_validate_json(json.dumps({"format": 1, "id": "1", "spec": spec}))
    assert (job.spec.samples, job.spec.budget) == (24576, np.inf)
