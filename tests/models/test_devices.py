"""What runs on a GPU, and the parts of it that a CPU can check."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from pbig.errors import PbigError, UnavailableError
from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options
from pbig.models.memory.footprint import footprint_in
from pbig.models.memory.measuring import count as count_footprint
from pbig.models.memory.measuring import try_out
from pbig.models.memory.plan import Limits, TooLargeError, plan_for
from pbig.models.projection import project
from pbig.models.runner import Runner
from pbig.models.weights import read_networks
from pbig.runtime import gpu
from pbig.runtime.compute import CPU, best_device
from pbig.runtime.memory import GIB, MIB
from pbig.search.questions import Observation
from pbig.search.registry import BUILT_IN
from pbig.search.search import Search
from pbig_generator.engine import Engine
from pbig_generator.settings import GeneratorSettings
from tests.support import large_models, pipelines
from tests.support.client import decode_png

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
    assert (runner(*batch)[:, 0, 0, 0].tolist(), runner.batches.limit) == (list(range(20)), 4)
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


def test_a_plan_for_a_gpu_covers_what_an_h100_reserved(tmp_path):
    folder = large_models.stylegan2(tmp_path / "net", (512,) * 5 + (256, 128, 64, 32))
    plan = plan_for(folder, count_footprint(folder), Limits(8 * GIB, 80 * GIB))
    assert plan.batches.pictures == 8
    assert (plan.resident + plan.working("pixels", 8))[1] > 9_776_922_624


@needs_cuda
def test_a_large_models_graphs_share_memory_within_its_plan(tmp_path):
    folder = large_models.stylegan2(tmp_path / "net", (512,) * 5 + (256, 128, 64, 32))
    plan = plan_for(folder, count_footprint(folder), Limits(8 * GIB, 64 * GIB))
    assert plan.batches.pictures == 4
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    model, reserved = FolderModel(folder, best_device("cuda"), plan.batches), []
    latents = inputs(model, 4)[0]
    for size in (4, 2, 1):
        pixels = model.generate(latents[:size])
        torch.cuda.empty_cache()
        reserved.append(torch.cuda.memory_reserved() - before)
    assert reserved[-1] - reserved[0] < plan.footprint.picture, reserved  # Unshared, thrice that.
    assert reserved[-1] < (plan.resident + plan.working("pixels", 4))[1], reserved
    assert np.abs(model.generate(latents)[0].astype(int) - pixels[0]).mean() < 0.5


@needs_cuda
def test_no_graph_is_recorded_while_another_thread_syncs_the_device(faces):
    model = FolderModel(faces.folder, device := best_device("cuda"))
    latents, began, done = inputs(faces, 3)[0], threading.Event(), threading.Event()

    def disturb():
        with gpu.sharing(device):
            began.set()
            while not done.is_set():
                torch.randn(8, device=device)
                torch.cuda.synchronize()

    def draw():
        with gpu.sharing(device):
            pixels = model.generate(latents)
        assert np.abs(pixels.astype(int) - faces.generate(latents)).mean() < 0.5
        return model._runner._buckets[4].graph is not None

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(disturb)
        try:
            assert began.wait(60)
            assert not draw()
        finally:
            done.set()
        other.result()
    assert [draw(), draw()] == [True, True]


@needs_cuda
def test_a_users_class_is_measured_on_the_gpu(tmp_path):
    holding = "held = torch.ones({}, device=noise.device)"
    folder = large_models.custom(tmp_path / "net", holding.format(64 * MIB))
    assert try_out(folder, best_device("cuda"), GIB)[0].picture == pytest.approx(256 * MIB, rel=0.3)
    with pytest.raises(TooLargeError):
        try_out(large_models.custom(tmp_path / "huge", holding.format(1 << 40)), best_device(), GIB)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
async def test_models_are_served_at_once_and_take_turns_at_being_loaded(
    tmp_path, faces, monkeypatch, device
):
    pytest.importorskip("diffusers")
    monkeypatch.setenv("PBIG_DEVICE", device)
    pipelines.unconditional().save_pretrained(tmp_path / "ddpm")
    pipeline, _ = import_model("ddpm", str(tmp_path / "ddpm"), Options(steps=2), tmp_path)
    assert footprint_in(pipeline, device)
    settings = GeneratorSettings(home=tmp_path / "home", max_loaded_models=2)
    engine = Engine(catalog := Catalog(settings), settings)
    folders = (faces.folder, large_models.stylegan2(tmp_path / "net", (16,) * 4), pipeline)

    async def serve(folder, latents):
        served = await engine.registry.served(catalog.store(folder))
        await engine.warm_up(served)
        for size in (1, 2):
            await engine.generate(served, latents[:size])
        return await engine.generate(served, latents)

    latents = [folder.space.sample(3, np.random.default_rng(0)) for folder in folders]
    drawn = await asyncio.gather(*map(serve, folders, latents))
    for folder, rows, pngs in zip(folders, latents, drawn, strict=True):
        expected = FolderModel(folder).generate(rows).astype(int)
        assert np.abs(np.stack([decode_png(png) for png in pngs]) - expected).mean() < 1
