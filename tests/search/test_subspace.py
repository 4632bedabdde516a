"""`ideal-point` in a large space, where it learns from the pictures that it shows."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from pydantic import TypeAdapter

import pbig
from pbig.errors import InvalidInputError
from pbig.models.diffusion.noise import starting_noise
from pbig.models.model import Model
from pbig.search import mixing
from pbig.search.features import FEATURES, features_of
from pbig.search.prompts import PROMPT_BYTES, prompt_code, read_prompt
from pbig.search.questions import Observation
from pbig.search.space import Attribute, SearchSpace, StoredLatent, rounded
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.strategies.ideal_point.subspace.posterior import infer_target
from pbig.search.strategies.ideal_point.subspace.surrogate import Surrogate

DIFFUSION = SearchSpace(prior="normal", noise_dim=256, frequencies=192)
PROMPTED = DIFFUSION.model_copy(update={"prompted": True, "code_dim": PROMPT_BYTES})
SHADE = Attribute(name="shade", values=("dark", "light"))
HUGE = SearchSpace(prior="uniform", noise_dim=3072, attributes=(SHADE,))


class Blur(Model):
    """Draws its noise, blurred, as a diffusion model's first step does. It counts its pictures."""

    def __init__(self, space):
        super().__init__("blur", "v", space)
        self.drawn = 0

    def generate(self, latents):
        self.drawn += len(latents)
        values, shape = torch.tensor(latents), torch.Size([3, 32, 32])
        if self.space.frequencies:
            return blurred(torch.stack([starting_noise(v[:192], v[192:], shape) for v in values]))
        return blurred(values[:, :3072].view(-1, *shape) * 3**0.5 + values[:, -1:, None, None] / 8)


def blurred(noise):
    smooth = F.interpolate(16 * F.avg_pool2d(noise, 16), 32, mode="bilinear")
    return (127 + 120 * (smooth / 2).tanh()).byte().permute(0, 2, 3, 1).numpy()


def distances(images, target):
    return np.sqrt(((np.stack(images).astype(float) - target) ** 2).mean((1, 2, 3)))


def play(search, target, screens):
    for _ in range(screens):
        query = search.ask()
        search.tell(query, int(distances(query.images, target).argmin()))
    return search


@pytest.mark.parametrize("space", [DIFFUSION, HUGE], ids=["diffusion", "huge"])
def test_it_gets_nearer_than_the_best_of_as_many_random_pictures(space):
    model, found, best = Blur(space), [], []
    targets = blurred(torch.randn(6, 3, 32, 32, generator=torch.Generator().manual_seed(0)))
    for seed, target in enumerate(targets):
        search = play(pbig.Search(model, seed=seed), target, 20)
        found.append(distances([search.estimate.image], target)[0])
        best.append(distances(model.sample(80, seed=seed), target).min())
        assert search.nbytes < 2 << 20
    assert np.mean(found) < 0.85 * np.mean(best)


def test_each_query_adds_directions_that_no_earlier_picture_had():
    search, shown = pbig.Search(Blur(DIFFUSION), seed=0), np.empty((0, 256))
    for _ in range(5):
        before = np.linalg.matrix_rank(shown, 0.5) if len(shown) else 0
        shown = np.vstack([shown, search.ask().latents])
        assert np.linalg.matrix_rank(shown, 0.5) >= before + 3
        search.tell(search.ask(), 0)


def test_no_band_of_a_picture_that_is_shown_is_washed_out():
    search = pbig.Search(Blur(DIFFUSION), seed=0)
    for _ in range(6):
        shown = np.vstack([search.ask().latents, search.estimate.latent])
        for band in np.hsplit(shown, [12, 48, 192])[1:]:
            assert np.sqrt(np.square(band).mean(1)).min() > 0.84
        search.tell(search.ask(), 0)


def test_only_pictures_that_are_shown_are_drawn_even_after_undo_and_loading(tmp_path):
    search = pbig.Search(model := Blur(DIFFUSION), seed=0)
    for choice in (0, "equal", 3, "neither", 1):
        search.tell(search.ask(), choice)
    expected = search.ask().latents
    assert model.drawn == 6 * 4
    search.undo()
    search.tell(search.ask(), 1)
    search.save(tmp_path / "saved.json")
    loaded = pbig.Search.load(tmp_path / "saved.json", again := Blur(DIFFUSION))
    np.testing.assert_array_equal(search.ask().latents, expected)
    np.testing.assert_array_equal(loaded.ask().latents, expected)
    assert again.drawn == 1 + 4  # The file's fingerprint, and the query.


def test_features_that_an_answer_lacks_are_drawn():
    model = Blur(DIFFUSION)
    bare = Observation.of(DIFFUSION.sample(3, np.random.default_rng(0)), 2)
    estimates = []
    for told in (bare, bare.with_features(features_of(model.images(bare.latents)))):
        (search := pbig.Search(model, seed=0)).observe([told])
        estimates.append(search.propose(None, 1).estimate)
    np.testing.assert_array_equal(*estimates)
    assert model.drawn == 2 * 3
    for wrong in (np.zeros((2, FEATURES)), np.zeros((3, 5)), np.full((3, FEATURES), np.nan)):
        with pytest.raises(InvalidInputError, match="features must be"):
            bare.with_features(wrong)


def test_pictures_that_are_all_black_do_no_harm():
    model = Blur(DIFFUSION)
    model.generate = lambda latents: np.zeros((len(latents), 8, 8, 3), np.uint8)
    search = play(pbig.Search(model, seed=0), 0, 3)
    assert len(np.unique(search.ask().latents, axis=0)) == 4


def test_the_pictures_say_how_much_the_seeds_matter():
    latents = torch.tensor(DIFFUSION.sample(80, np.random.default_rng(0)))
    mixer = torch.randn(64, FEATURES, generator=torch.Generator().manual_seed(0))
    by_frequencies = Surrogate(DIFFUSION, latents, latents[:, :8] @ mixer[:8])
    by_seeds = Surrogate(DIFFUSION, latents, latents[:, 192:] @ mixer)
    assert by_frequencies.metric[192:].sum() < 0.05 < 0.85 < by_seeds.metric[192:].sum()


def test_an_answer_moves_the_target_toward_its_choice_by_its_weight():
    model, latents = Blur(DIFFUSION), DIFFUSION.sample(4, np.random.default_rng(0))
    features = torch.tensor(features_of(model.images(latents)))
    surrogate, told = (
        Surrogate(DIFFUSION, torch.tensor(latents), features),
        Observation.of(latents, 2),
    )
    leads = []
    for weight in (0, 0.5, 1):
        answers = [replace(told, weight=weight)]
        mean, _ = infer_target(surrogate, answers, IdealPointSettings(), torch.zeros(FEATURES))
        leads.append(float(mean @ (surrogate.features[2] - surrogate.features.mean(0))))
    assert abs(leads[0]) < 1e-5 < leads[1] < leads[2]


@pytest.mark.parametrize("answers", [0, 3])
def test_sliders_change_the_picture(answers):
    search = play(pbig.Search(model := Blur(DIFFUSION), seed=0), 0, answers)
    latent, image = search.estimate.latent, np.asarray(search.estimate.image)
    offered = search.refine(latent, 9)
    moved = DIFFUSION.project(np.vstack([latent + offered.sliders, offered.alternatives]))
    assert distances(model.images(moved), image).min() > 3


def test_a_search_begins_at_its_start():
    model, start = Blur(DIFFUSION), rounded(DIFFUSION.sample(1, np.random.default_rng(3))[0])
    np.testing.assert_array_equal(pbig.Search(model, start=start).estimate.latent, start)


def test_mixing_never_blends_two_prompts():
    rng = np.random.default_rng(0)
    spaces = [PROMPTED.coded(prompt_code(text)) for text in ("a cat", "two dogs", "two dogs")]
    latents = np.vstack([space.sample(1, rng) for space in spaces])

    def prompts(mixed):
        return [read_prompt(PROMPTED.code_of(latent)) for latent in np.atleast_2d(mixed)]

    assert (
        prompts(mixing.interpolate(spaces[0], *latents[:2], 4)) == ["a cat"] * 2 + ["two dogs"] * 2
    )
    assert prompts(mixing.combine(spaces[0], latents, [0.5, 1, -1])) == ["two dogs"]
    assert prompts(mixing.consensus(spaces[0], latents)) == ["two dogs"]


def test_a_short_prompt_is_stored_short():
    latent = rounded(PROMPTED.coded(prompt_code("a cat @")).sample(1, np.random.default_rng(0))[0])
    text = TypeAdapter(StoredLatent).dump_json(latent)
    assert len(text) < 720
    np.testing.assert_array_equal(TypeAdapter(StoredLatent).validate_json(text), latent)
