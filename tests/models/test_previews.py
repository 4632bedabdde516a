"""Previews in 8-bit integers: how close they are, when they are used, and what they take."""

import io

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

from pbig.models.folder_model import FolderModel
from pbig.models.images import encode_png
from pbig.models.manifest import DcganArchitecture
from pbig.models.memory import plan as planning
from pbig.models.memory.footprint import footprint_in
from pbig.models.memory.meters import process_peak, tensor_peak
from pbig.models.memory.plan import Limits, plan_for
from pbig.models.networks import dcgan, modulated
from pbig.models.networks.quantized import kernels
from pbig.models.networks.quantized.dcgan import quantized_layers
from pbig.models.previews import SAMPLES, checked_drawing, encode_jpeg, pixel_error
from pbig.models.runner import to_pixels
from pbig.runtime.memory import GIB, MIB

needs_integers = pytest.mark.skipif(
    not kernels.largest_weight(), reason="this processor draws previews exactly"
)
NETWORKS = {
    "modulated": lambda: modulated.Generator(16, (), (40, 24, 10)),
    "dcgan": lambda: dcgan.Generator(16, 0, DcganArchitecture(generator_channels=(64, 32, 16, 3))),
}


def random_inputs(count):
    return torch.randn(count, 16), torch.zeros(count, 0, dtype=torch.long)


@torch.no_grad()
def with_statistics(name):
    """A network with random weights, whose norms have seen a batch, so that its pictures vary."""
    torch.manual_seed(0)
    network = NETWORKS[name]()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
        if isinstance(module, modulated.UpBlock):
            module.style.reset_parameters()
    network(*random_inputs(4))
    return network.eval().requires_grad_(False).to(memory_format=torch.channels_last)


@needs_integers
@pytest.mark.parametrize(("reach", "vnni"), [(1, True), (3, True), (1, False)])
def test_faces_are_changed_less_than_by_their_jpegs(faces, monkeypatch, reach, vnni):
    if not vnni:
        monkeypatch.setattr(kernels, "largest_weight", lambda: 63)
        faces = FolderModel(faces.folder)
    latents = faces.space.sample(16, np.random.default_rng(1))
    latents[:, : faces.space.noise_dim] *= reach
    drawn, exact = faces.preview(latents), faces.generate(latents)
    compressed = np.stack([Image.open(io.BytesIO(encode_jpeg(picture))) for picture in exact])
    assert 0 < pixel_error(drawn, exact) < 0.7 * pixel_error(compressed, exact)


@needs_integers
@pytest.mark.parametrize("name", NETWORKS)
@torch.inference_mode()
def test_each_architecture_is_close_alone_or_in_a_batch_and_within_its_plan(name):
    network, (noise, labels) = with_statistics(name), random_inputs(5)
    samples, made = random_inputs(SAMPLES), []
    making = tensor_peak(lambda: made.append(checked_drawing(name, network, *samples)))
    (draw,), first = made, (noise[:1], labels[:1])
    drawn, exact = draw(noise, labels), to_pixels(network(noise, labels))
    assert pixel_error(drawn, exact) < pixel_error(exact[::-1], exact) / 8
    np.testing.assert_array_equal(draw(*first), drawn[:1])
    np.testing.assert_array_equal(draw(noise[2:], labels[2:]), drawn[2:])
    planned = planning._PREVIEW_COST * 1.25 * tensor_peak(lambda: to_pixels(network(*first)))
    assert tensor_peak(lambda: draw(*first)) < planned
    assert making < planning._INTEGERS_COST * sum(w.nbytes for w in network.parameters()) + planned


@needs_integers
def test_the_plan_covers_the_integers_and_their_making(faces):
    footprint = footprint_in(faces.folder, "cpu")
    plan, model = plan_for(faces.folder, footprint, Limits(3 * GIB)), FolderModel(faces.folder)
    latents = faces.space.sample(5, np.random.default_rng(0))
    spare = plan.resident[0] - footprint.weights - footprint.discriminator
    faces.preview(latents)  # Libraries are no part of a model's plan.
    planned = spare + plan.working("previews", 5)[0]
    assert process_peak(lambda: model.preview(latents)) < planned + 8 * MIB


@needs_integers
@pytest.mark.parametrize(
    "layers",
    [
        [nn.ReLU(), nn.ConvTranspose2d(8, 40, 4, 2, 1)],
        [nn.ELU(), nn.ConvTranspose2d(8, 3, 5, 2, 2, 1)],
        [nn.ReLU(), nn.ConvTranspose2d(8, 3, 2, 3, 0, 2)],
        [nn.ReLU(), nn.ConvTranspose2d(8, 3, 3, 1, 1)],
        [nn.ConvTranspose2d(8, 5, 7, 2, 1)],
        [nn.ReLU(), nn.Upsample(scale_factor=2), nn.Conv2d(8, 40, 3, 1, 1)],
        [nn.Upsample(scale_factor=2), nn.Conv2d(8, 3, 3, 1, 1, padding_mode="reflect")],
        [nn.ReLU(), nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(8, 3, 5, 2, 2)],
    ],
    ids=lambda layers: "-".join(type(layer).__name__ for layer in layers),
)
@torch.inference_mode()
def test_any_layer_keeps_its_shape_and_values(layers):
    torch.manual_seed(0)
    side = 1 if isinstance(layers[0], nn.ConvTranspose2d) else 6
    network, maps = nn.Sequential(*layers), torch.randn(2, 8, side, side)
    maps[1] *= 100
    for drawn, exact in zip(quantized_layers(layers)(maps), network(maps), strict=True):
        torch.testing.assert_close(drawn, exact, rtol=0, atol=0.04 * float(exact.abs().max()))


@needs_integers
def test_a_model_that_rounding_would_spoil_is_drawn_exactly(faces):
    model, latents = FolderModel(faces.folder), faces.space.sample(2, np.random.default_rng(0))
    # One channel that nothing reads is so large that the others fall between two levels.
    model._generator.blocks[-1].style.bias[-1] = 1000
    model._generator.to_rgb.weight[:, -1] = 0
    np.testing.assert_array_equal(model.preview(latents), model.generate(latents))


@needs_integers
def test_a_channel_whose_scale_is_zero_keeps_its_shift(faces):
    model, latents = FolderModel(faces.folder), faces.space.sample(2, np.random.default_rng(0))
    style = model._generator.blocks[-1].style
    style.weight[:8], style.bias[:8] = 0, -1
    assert 0 < pixel_error(model.preview(latents), model.generate(latents)) < 2


def test_a_torch_without_the_kernels_draws_exactly(monkeypatch):
    network = with_statistics("dcgan")
    monkeypatch.setattr(torch.ops, "onednn", object())
    assert checked_drawing("dcgan", network, *random_inputs(SAMPLES)) is None


@pytest.mark.parametrize(
    ("has", "gpu", "expected"),
    [({"avx2": True}, 0, True), ({"neon": True}, 0, False), ({"avx2": True}, 24 * GIB, False)],
)
def test_only_a_processor_with_the_instructions_plans_for_them(
    faces, monkeypatch, has, gpu, expected
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: has, raising=False)
    plan = plan_for(faces.folder, footprint_in(faces.folder, "cpu"), Limits(3 * GIB, gpu))
    assert bool(plan.previews) == expected


def test_the_modulated_generators_shuffle_is_torchs():
    maps = torch.randn(2, 12, 4, 4)
    assert torch.equal(modulated.pixel_shuffle(maps), F.pixel_shuffle(maps, 2).permute(0, 2, 3, 1))


@pytest.mark.parametrize("size", [(1, 1), (1, 7), (5, 1), (33, 70)])
def test_a_png_holds_its_pixels_exactly(size):
    pixels = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)[:, ::-1]
    Image.open(io.BytesIO(file := encode_png(pixels))).verify()
    np.testing.assert_array_equal(Image.open(io.BytesIO(file)), pixels)
