"""Drives a strategy's own class, as `Search` does."""

from pbig.search.seeds import Stream
from pbig.search.strategy import Turn


def turn(number=0, estimate=None, choices=2, critic=None, seed=0, stream=Stream.PROPOSE):
    return Turn(number, choices, estimate, stream.rng(seed, number), critic)
