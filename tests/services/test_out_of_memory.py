"""A generator whose device runs out of memory. The errors are raised from a real model's layers."""

import gc
import weakref
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch

from pbig.errors import UnavailableError
from pbig.models.folder_model import FolderModel
from pbig.models.memory.shortage import within_memory
from pbig.models.networks import modulated
from pbig.models.outputs import running
from pbig.models.projection import project
from pbig.rpc.codec import decode_tensor, encode_tensor
from pbig.v1 import generator_pb2 as pb
from pbig_generator.service import GeneratorService
from pbig_generator.settings import GeneratorSettings
from tests.support.client import decode_png


@dataclass
class Room:
    """The most rows that a layer can take, without gradients and with them."""

    pictures: int = 64
    gradients: int = 64
    refused: list[int] = field(default_factory=list)


@pytest.fixture
def room(monkeypatch):
    def limited(block, maps, style):
        if len(maps) > (room.gradients if maps.requires_grad else room.pictures):
            room.refused.append(len(maps))
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(block, maps, style)

    room, forward = Room(), modulated.UpBlock.forward
    monkeypatch.setattr(modulated.UpBlock, "forward", limited)
    return room


@pytest.fixture
def service(tmp_path):
    return GeneratorService(GeneratorSettings(home=tmp_path, device="cpu"))


@pytest.fixture
def latents(faces):
    return faces.space.sample(5, np.random.default_rng(0))


async def test_every_call_can_be_tried_again_after_a_start_with_no_memory(
    service, room, faces, latents
):
    (exact,), version = faces.generate(latents[:1]), {"model_version": faces.version}
    rows = version | {"latents": encode_tensor(latents[:1])}
    room.pictures = room.gradients = 0
    await service.warm_up()
    assert room.refused
    for method, request in (
        (service.Warm, pb.WarmRequest(**version)),
        (service.Generate, pb.GenerateRequest(**rows)),
        (service.Discriminate, pb.DiscriminateRequest(**rows, with_gradient=True)),
        (service.Project, pb.ProjectRequest(**version, pixels=exact.tobytes())),
    ):
        with pytest.raises(UnavailableError, match="too little memory"):
            await method(request, None)
    room.pictures = room.gradients = 64
    await service.Warm(pb.WarmRequest(**version), None)
    reply = await service.Generate(pb.GenerateRequest(**rows), None)
    assert np.abs(decode_png(reply.images[0]) - exact).max() <= 1


async def test_a_model_that_found_no_room_to_load_is_loaded_later(service, faces, monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    request = pb.WarmRequest(model_version=faces.version)
    await service.ListModels(pb.ListModelsRequest(), None)
    with monkeypatch.context() as patch:
        patch.setattr(modulated.Discriminator, "to", full)
        with pytest.raises(UnavailableError, match="too little memory"):
            await service.Warm(request, None)
    await service.Warm(request, None)


async def test_the_discriminator_halves_its_batches(service, room, faces, latents):
    scores, gradient = faces.discriminate(latents, with_gradient=True)
    await service.warm_up()
    room.gradients = 2
    request = pb.DiscriminateRequest(
        model_version=faces.version, latents=encode_tensor(latents), with_gradient=True
    )
    for _ in range(2):
        reply = await service.Discriminate(request, None)
        np.testing.assert_allclose(decode_tensor(reply.scores), scores, atol=1e-4)
        np.testing.assert_allclose(decode_tensor(reply.gradient), gradient, atol=1e-3)
    assert room.refused == [5, 4]


def test_a_projection_draws_fewer_at_once_and_does_without_gradients(room, faces, latents):
    def unlikeness(pictures):
        return np.abs(pictures.astype(int) - wanted).mean()

    wanted, *others = faces.generate(latents)
    room.pictures, room.gradients = 3, 0
    found = project(FolderModel(faces.folder), wanted, faces.space)
    assert room.refused[-1] == 1
    assert unlikeness(faces.generate(found[None])) < min(map(unlikeness, others))


@pytest.mark.parametrize(
    "error",
    [
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
    ],
)
def test_the_works_tensors_are_gone_before_the_cache_is_emptied(monkeypatch, error):
    def work():
        held.append(weakref.ref(maps := torch.ones(1)))
        with running():
            raise RuntimeError(error + str(maps))

    held, seen = [], []
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: seen.append(held[0]()))
    gc.disable()
    try:
        with pytest.raises(UnavailableError):
            within_memory(work)
    finally:
        gc.enable()
    assert seen == [None]


def test_another_error_is_not_taken_for_a_shortage():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        within_memory(lambda: torch.ones(2, 3) @ torch.ones(2, 3))
