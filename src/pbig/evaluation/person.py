"""How a simulated person answers, given how far each image is from their target."""

import numpy as np
from numpy.typing import NDArray

from pbig.evaluation.protocol import PersonSpec
from pbig.search.questions import Choice


def answer(person: PersonSpec, distances: NDArray[np.float32], rng: np.random.Generator) -> Choice:
    """The paper's synthetic feedback (section 5), for any number of images."""
    options: list[Choice] = [*range(len(distances)), "equal", "neither"]
    # Both draws are always made, so that runs which are compared slip at the same turns.
    slips, slip = rng.random() < person.mistakes, options[rng.integers(len(options))]
    if slips:
        return slip
    if distances.min() > person.neither:
        return "neither"
    if np.ptp(distances) < person.tie:
        return "equal"
    return int(distances.argmin())
