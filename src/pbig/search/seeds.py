"""Independent random streams from one seed, so that a search replays the same anywhere."""

import secrets
from enum import IntEnum

import numpy as np

from pbig.schema import read_integer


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


def read_seed(seed: object) -> int:
    """A user's seed as an `int`. For None it is a random one."""
    return secrets.randbits(53) if seed is None else read_integer(seed, "seed", range(2**64))
