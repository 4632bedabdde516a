"""What runs on a GPU, and the parts of it that a CPU can check."""

import numpy as np
import pytest
import torch

from pbig.errors import PbigError, UnavailableError
from pbig.models.folder_model import FolderModel
from pbig.models.projection import project
from pbig.models.runner import Runner
from pbig.models.weights import read_networks
from pbig.runtime.compute import CPU, best_device
from pbig.search.questions import Observation
from pbig.search.registry import BUILT_IN
from pbig.search.search import Search

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def inputs(model, count):
    latents = model.space.sample(count, np.random.default_rng(count))
    return latents, model._split(latents)


def test_padded_batches_give_the_same_pictures(faces):
    runner = Runner(read_networks(faces.folder, CPU).generator, CPU, buckets=True)
    drawn = [(inputs(faces, n)[0], runner(*inputs(faces, n)[1])) for n in (4, 3, 1, 5)]
    for latents, pixels in drawn:
        assert np.abs(pixels.astype(int) - faces.generate(latents)).max() <= 1


@pytest.mark.parametrize("buckets", [False, True])
def test_running_out_of_memory_halves_the_batch(buckets):
    def generator(noise, labels):
        if len(noise) > most:
            raise torch.OutOfMemoryError
        return noise[:, :1, None, None]

    most, runner = 5, Runner(generator, CPU, buckets)
    batch = (torch.arange(20.0)[:, None] / 127.5 - 1, torch.zeros(20, 0, dtype=torch.long))
    assert (runner(*batch)[:, 0, 0, 0].tolist(), runner.limit) == (list(range(20)), 4)
    most = 0
    with pytest.raises(UnavailableError, match="too little memory"):
        runner(*batch)


def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(PbigError, match="PBIG_DEVICE is cuda:99"):
        best_device("cuda:99")


@needs_cuda
def test_a_model_on_cuda_is_the_model_on_a_cpu(faces):
    model = FolderModel(faces.folder, best_device("cuda"))
    for count in (1, 3, 64, 3):
        latents = inputs(faces, count)[0]
        assert np.abs(model.generate(latents).astype(int) - faces.generate(latents)).mean() < 0.5
    np.testing.assert_allclose(model.critic(latents), faces.critic(latents), atol=0.05)
    found = project(model, faces.generate(latents)[0], faces.space)
    assert np.isfinite(found).all()


@needs_cuda
@pytest.mark.parametrize("strategy", BUILT_IN)
def test_a_step_on_cuda_is_the_step_on_a_cpu(faces, strategy):
    artifact = {a.kind: a for a in faces.folder.learned()}[BUILT_IN[strategy].artifact]
    history = [
        Observation.of(inputs(faces, 2 + i % 2)[0], c) for i, c in enumerate([0, 1, "equal"])
    ]

    def estimate(device):
        with torch.device(device):
            search = Search(faces, choices=2, seed=0, strategy=strategy, artifact=artifact)
            search.observe(history)
            return search.propose(history[0].latents[0], 3).estimate

    np.testing.assert_allclose(estimate("cuda"), estimate("cpu"), atol=0.1)
