"""Finding the latent for a starting picture."""

import gc
import math
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw

from pbig.errors import InvalidInputError
from pbig.models import projection
from pbig.models.matching import samples
from pbig.models.memory.footprint import Batches
from pbig.models.projection import project
from pbig.models.runner import to_pixels
from pbig.search.space import Attribute, SearchSpace

LATENT = np.float32([0.9, -0.6, 0.4, -1.1])
SHAPE = Attribute(name="shape", values=("disc", "ring"))


class Toy:
    """Draws a coloured disc or ring on black, whose size and colour are the noise."""

    differentiable, batches = True, Batches(64, 64, 64)

    def __init__(self, *attributes, grey=False, backdrop=True):
        self.space = SearchSpace(prior="normal", noise_dim=4, attributes=attributes, code_dim=1)
        self.grey, self.backdrop, self.drawn = grey, backdrop, 0

    def draw(self, noise, labels):
        self.drawn += len(noise)
        places, noise = torch.linspace(-1, 1, 28), noise[..., None, None]
        radius = places.hypot(places[:, None])
        shape = (30 * (0.65 + 0.06 * noise[:, :1] - radius)).sigmoid()
        if labels.shape[1]:
            shape = shape * (1 - 0.6 * labels[..., None, None] * (radius < 0.3))
        colour = 0.3 + 0.6 * (noise[:, 1:] / 2).tanh()
        behind = torch.tensor(-1.0) if self.backdrop else -colour
        return behind.lerp(colour, shape)[:, : 1 if self.grey else 3]

    def generate(self, latents):
        labels = torch.from_numpy(self.space.labels(latents))
        return to_pixels(self.draw(torch.tensor(latents[:, :4]), labels))


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time stands still, so that a busy machine finds the same latents."""
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(projection, "time", clock)
    monkeypatch.setattr(samples, "time", clock)
    return clock


def face(faces, seed, **condition):
    latents = faces.space.given(condition).sample(1, np.random.default_rng(seed))
    return faces.generate(faces.space.project(latents))[0]


def pasted(pixels, colour):
    """On a coloured wall with a dark shelf, smaller and off centre."""
    outside = Image.fromarray(np.pad(pixels.min(2) > 230, 1, constant_values=True).astype("u1"))
    ImageDraw.floodfill(outside := outside.copy(), (0, 0), 2)
    mask = Image.fromarray(np.asarray(outside)[1:-1, 1:-1] != 2).resize((118, 118))
    wall = Image.new("RGB", (128, 128), colour)
    ImageDraw.Draw(wall).rectangle((0, 100, 128, 128), "#303848")
    wall.paste(Image.fromarray(pixels).resize((118, 118)), (10, 1), mask)
    return np.asarray(wall)


def error(model, latent, pixels):
    return np.abs(model.generate(latent[None])[0] - np.float32(pixels)).mean()


@pytest.mark.parametrize(
    ("seed", "hair", "glasses", "wall"),
    [
        (1, "ginger", "yes", None),
        (2, "black", "no", "sienna"),
        (3, "blond", "yes", "black"),
        (4, "grey", "no", "forestgreen"),
    ],
)
def test_a_face_is_kept_whatever_is_behind_it(faces, seed, hair, glasses, wall):
    pixels = face(faces, seed, hair=hair, glasses=glasses)
    latent = project(faces, pasted(pixels, wall) if wall else pixels, faces.space)
    assert faces.space.like(latent).condition == {"hair": hair, "glasses": glasses}
    assert error(faces, latent, pixels) < 12  # Two faces differ by about 40.
    assert np.linalg.norm(latent[:32]) == pytest.approx(faces.space.radius)


def test_a_photo_keeps_its_glasses_and_gains_no_beard_or_mane(faces):
    with get_sample_data("grace_hopper.jpg") as file:
        photo = Image.open(file).resize((128, 128), box=(85, 15, 445, 375))
    latent = project(faces, np.asarray(photo), faces.space)
    assert faces.space.like(latent).condition["glasses"] == "yes"
    drawn = np.float32(faces.generate(latent[None])[0])
    assert (drawn.min(2) > 230).mean() > 0.45
    chin, cheek = drawn[104:110, 58:70].mean((0, 1)), drawn[80:86, 44:52].mean((0, 1))
    np.testing.assert_allclose(chin, cheek, atol=30)


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_picture_gives_a_typical_latent(faces, level):
    latent = project(faces, np.full((128, 128, 3), level, np.uint8), faces.space)
    assert np.linalg.norm(latent[:32]) == pytest.approx(faces.space.radius)


@pytest.mark.parametrize("differentiable", [True, False])
def test_a_model_without_a_backdrop_finds_its_own_latent(differentiable):
    model = Toy(backdrop=False)
    model.differentiable = differentiable
    found = project(model, model.generate(LATENT[None])[0], model.space)
    np.testing.assert_allclose(found, LATENT, atol=0.25)


def test_a_grey_model_matches_the_lightness_of_a_colour_picture():
    model = Toy(grey=True)
    picture = Image.new("RGB", (28, 28), "purple")
    ImageDraw.Draw(picture).ellipse((5, 5, 22, 22), (90, 220, 40))
    found = project(model, np.asarray(picture), model.space)
    drawn = model.generate(found[None])[0, ..., 0]
    assert 0.95 < drawn[14, 14] / picture.convert("L").getpixel((14, 14)) < 1.15
    assert drawn[14, 1] < 10


def test_what_is_fixed_stays_and_the_rest_is_matched():
    model = Toy(SHAPE, backdrop=False)
    ring = model.generate(np.float32([[*LATENT, 0, 1]]))[0]
    assert project(model, ring, model.space)[4:].tolist() == [0, 1]
    space = model.space.given({"shape": "disc"}).coded(np.float32([-0.5]))
    found = project(model, ring, space)
    assert found[3:].tolist() == [-0.5, 1, 0]
    np.testing.assert_allclose(found[:3], LATENT[:3], atol=0.4)


@pytest.mark.parametrize("differentiable", [True, False])
@pytest.mark.parametrize("seconds", [0.03, 0.5])
def test_a_slow_model_answers_in_time_and_adds_to_its_samples(clock, differentiable, seconds):
    model = Toy(SHAPE)
    model.differentiable, clock.monotonic = differentiable, lambda: seconds * model.drawn
    picture, counts = model.generate(np.float32([[*LATENT, 0, 1]]))[0], []
    for _ in range(2):
        began = clock.monotonic()
        assert model.space.admits(project(model, picture, model.space))
        assert clock.monotonic() - began < 15
        counts.append(len(samples._KEPT[model].latents))
    assert counts[1] == 2 * counts[0]


def test_samples_are_drawn_once_and_go_with_their_model():
    model = Toy()
    kept = weakref.ref(samples.samples_of(model, math.inf))
    drawn = model.drawn
    assert (samples.samples_of(model, math.inf), model.drawn) == (kept(), drawn)
    del model
    gc.collect()
    assert kept() is None


def test_a_large_model_draws_one_at_a_time_without_gradients_and_in_time(clock):
    model, draw = Toy(SHAPE), Toy.draw

    def draw_one(noise, labels):
        assert (len(noise), noise.requires_grad) == (1, False)
        return draw(model, noise, labels)

    picture = model.generate(np.float32([[*LATENT, 0, 1]]))[0]
    model.batches, model.draw = Batches(1, 1, 0), draw_one
    for seconds in (9, 2.5, 0.01):
        model.drawn, clock.monotonic = 0, lambda each=seconds: each * model.drawn
        assert model.space.admits(project(model, picture, model.space))
        assert clock.monotonic() <= 10


def test_a_large_latent_is_refused():
    model = Toy()
    with pytest.raises(InvalidInputError, match="can't start from a picture"):
        project(model, np.zeros((28, 28, 3), np.uint8), SearchSpace(prior="normal", noise_dim=2000))
