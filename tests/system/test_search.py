"""The whole point: answers about images alone lead to the picture."""

import numpy as np

from tests.support.client import Session

ANSWERS = 40
SEEDS = range(5)


def distance(a, b):
    """A simulated person who sees colour and coarse shape."""
    return np.abs((a - b).reshape(16, 8, 16, 8, 3).mean((1, 3))).mean()


def final_distance(http, seed, careful):
    session, rng = Session(http, seed=seed, practice=True), np.random.default_rng(seed)
    target = session.pixels(session.view["target"]["image"])
    for _ in range(ANSWERS):
        if careful:
            images = map(session.pixels, session.view["query"]["images"])
            session.answer(int(np.argmin([distance(image, target) for image in images])))
        else:
            session.answer(int(rng.integers(2)))
    return distance(session.pixels(session.view["estimate"]["image"]), target)


def test_careful_answers_end_closer_than_random_ones(http):
    careful, random = (
        np.array([final_distance(http, seed, careful) for seed in SEEDS])
        for careful in (True, False)
    )
    assert careful.mean() < 0.8 * random.mean(), (careful, random)
    assert (careful < random).sum() >= 4, (careful, random)
