"""Independent random streams from one seed, so that a search replays the same anywhere."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    INITIALISE = 1
    LEARN = 2
    PROPOSE = 3
    SELECT = 4
    TARGET = 5

    def rng(self, seed: int, turn: int = 0) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(self, turn)))
