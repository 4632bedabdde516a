"""The ideal-point strategy on `faces`, with simulated people who compare the pictures' pixels."""

from collections import Counter

import numpy as np
import pytest
import torch

import pbig
from pbig.models.catalog import BUNDLED


@pytest.fixture(scope="module")
def model():
    return pbig.Model.load(BUNDLED / "faces", device="cpu")


def distances(images, target, part=None):
    small = np.stack([np.asarray(image.reduce(8), float) for image in [*images, target]])
    errors = np.abs(small[:-1] - small[-1]).mean(3).reshape(len(images), -1)
    return np.average(errors, 1, part.coverage(16) if part else None)


def play(model, seed, answers, about_a_part=None, **options):
    """Gives the search, its target and its queries. The person is as noisy as real ones."""
    (target,), rng = model.sample(seed=100 + seed), np.random.default_rng(seed)
    search, queries = pbig.Search(model, seed=seed, **options), []
    for _ in range(answers):
        queries.append(query := search.ask())
        strengths = distances(query.images, target, query.part) ** -8
        choice = rng.choice(4, p=strengths / strengths.sum())
        if query.part and about_a_part:
            choice = about_a_part(query.part, choice, rng)
        search.tell(query, choice)
    return search, target, queries


def test_twenty_screens_give_a_likeness_and_say_so(model):
    others, ranks, shown = model.sample(100, seed=0), [], []
    for seed in range(4):
        search, target, queries = play(model, seed, 20, parts=True)
        away = distances([target, *others], search.estimate.image)
        ranks.append((away[1:] < away[0]).sum())
        shown.append(search.progress.value)
        assert queries[0].part is None
        assert len({query.part for query in queries} - {None}) > 1
    assert np.median(ranks) <= 2
    assert np.mean(shown) > 0.25


def test_no_part_is_asked_about_unless_the_caller_allows_it(model):
    assert {query.part for query in play(model, 0, 6)[2]} == {None}


def test_it_stops_asking_about_parts_if_those_answers_are_guesses(model):
    def late_share(about_a_part):
        plays = (play(model, seed, 45, about_a_part, parts=True) for seed in range(3))
        return np.mean([[query.part is not None for query in run[2][30:]] for run in plays])

    assert late_share(lambda _, __, rng: rng.integers(4)) < 0.3
    assert late_share(None) > 0.6


def test_it_stops_asking_about_a_part_that_the_person_cannot_tell(model):
    def forgets_the_eyes(part, choice, _):
        return "unsure" if part.name == "eyes" else choice

    queries = play(model, 0, 25, forgets_the_eyes, parts=True)[2]
    asked = Counter(query.part and query.part.name for query in queries)
    assert 1 <= asked["eyes"] <= 2
    assert asked[None] < 15
    assert (
        sum(q.part is not None for q in play(model, 0, 15, lambda *_: "unsure", parts=True)[2]) < 6
    )


def test_a_choice_about_one_part_moves_that_part(model):
    (source,), gains = model.sample(seed=7), {}
    for name in ("eyes", "mouth and chin"):
        search = pbig.Search(model, seed=0, parts=True)
        (part,) = (part for part in search.parts if part.name == name)
        for _ in range(8):
            query = search.ask()
            search.tell(query, distances(query.images, source, part).argmin(), part=name)
        gains[part] = search.estimate.image
    for part in gains:
        assert list(gains)[distances(list(gains.values()), source, part).argmin()] == part


@pytest.mark.parametrize("seed", range(3))
def test_random_answers_show_no_progress(model, seed):
    search, rng, shown = pbig.Search(model, seed=seed, parts=True), np.random.default_rng(seed), []
    for _ in range(40):
        search.tell(search.ask(), rng.integers(4))
        shown.append(search.progress)
    assert np.mean([progress.value for progress in shown]) < 0.06
    assert "settled" not in {progress.state for progress in shown}


def test_it_works_where_a_notebook_has_turned_gradients_off(model):
    with torch.inference_mode():
        quiet = play(model, 0, 3, settings={"caricature": 0.31})[0].estimate.latent
    np.testing.assert_array_equal(
        quiet, play(model, 0, 3, settings={"caricature": 0.31})[0].estimate.latent
    )
