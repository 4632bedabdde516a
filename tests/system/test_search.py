"""The whole point: answers about images alone lead to the picture."""

import numpy as np
import pytest

from pbig.search.registry import BUILT_IN
from tests.support.client import Session
from tests.support.studies import distance

ANSWERS = 40
SEEDS = range(5)


def final_distance(http, strategy, seed, careful):
    session = Session(http, strategy=strategy, seed=seed, practice=True)
    rng = np.random.default_rng(seed)
    target = session.pixels(session.view["target"]["image"])
    for _ in range(ANSWERS):
        if careful:
            images = map(session.pixels, session.view["query"]["images"])
            session.answer(int(np.argmin([distance(image, target) for image in images])))
        else:
            session.answer(int(rng.integers(2)))
    return distance(session.pixels(session.view["estimate"]["image"]), target)


@pytest.mark.parametrize("strategy", BUILT_IN)
def test_careful_answers_end_closer_than_random_ones(http, strategy):
    careful, random = (
        np.array([final_distance(http, strategy, seed, careful) for seed in SEEDS])
        for careful in (True, False)
    )
    assert careful.mean() < 0.8 * random.mean(), (careful, random)
    assert (careful < random).sum() >= 4, (careful, random)
