"""Independent random streams from one seed, so that a search replays the same anywhere."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    INITIALISE = 1
    LEARN = 2
    PROPOSE = 3
    SELECT = 4
    TARGET = 5
    TRIAL = 6
    PERSON = 7
    CALIBRATE = 8
    BASELINE = 9
    META_DATA = 10
    META_STEP = 11
    HELD_OUT = 12
    ATTRIBUTES = 13
    REFINE = 14
    EMBEDDING = 15
    PLACES = 16
    CHECKS = 17
    CHECK = 18
    PRACTICE = 19
    LINE_UP = 20
    DECOYS = 21

    def rng(self, seed: int, turn: int = 0) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(self, turn)))
