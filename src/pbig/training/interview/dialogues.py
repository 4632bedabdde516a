"""Simulated dialogues: an interview, and then the screens of pictures that are still needed.

A whole search is too slow to train on. So its length is drawn from a line that was fitted to real
searches, on which each nat of head start saves so many screens.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from pbig.evaluation.witness import Witness
from pbig.search.interview import Interview, Interviewer
from pbig.training.interview.cases import Array, Cases

# Takes what was named [people, labels] and asked [people, attributes]. Gives each next question's
# attribute, or one past the last to go on to pictures.
Choose = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False)
class PicturePhase:
    screens_per_nat: float
    unaided: Array  # The screens that each measured search would have needed with no head start.

    @classmethod
    def fit(cls, head_starts: Array, screens: Array) -> Self:
        """By least squares."""
        line = np.stack([head_starts, np.ones_like(head_starts)], 1)
        saved = max(-float(np.linalg.lstsq(line, screens)[0][0]), 0)
        return cls(saved, screens + saved * head_starts)

    def screens(self, head_starts: Array, rng: np.random.Generator) -> Array:
        unaided = rng.choice(self.unaided, len(head_starts))
        screens: Array = (unaided - self.screens_per_nat * head_starts).clip(0)
        return screens


@dataclass(frozen=True, eq=False)
class Dialogues:
    """Each array has a row for each dialogue."""

    cases: Cases
    asked: Array  # [dialogues, attributes]
    talking: Array  # The interview's length, counted in screens of pictures.
    seconds: Array  # Until the target is identified.
    succeeded: Array  # Whether that was sooner than in half of the searches with no interview.


@dataclass(frozen=True, eq=False)
class Simulator:
    interview: Interview
    person: Witness
    pictures: PicturePhase

    def play(self, choose: Choose, count: int, rng: np.random.Generator) -> Dialogues:
        """`choose` is called once for each turn, also for those who have gone on to pictures."""
        interview, person, pace = self.interview, self.person, self.person.screen_seconds
        cases = Cases.of(interview, interview.space.sample(count, rng), person, rng)
        asked = np.zeros((count, len(interview.attributes) + 1), bool)  # The last is "pictures".
        while not (ended := asked[:, -1] | asked[:, :-1].all(1)).all():
            chosen = choose(cases.named(asked[:, :-1]), asked[:, :-1])
            asked[~ended, chosen[~ended]] = True
        asked = asked[:, :-1]
        talking = asked @ person.seconds(interview.sizes) / pace
        screens = talking + self.pictures.screens(cases.head_start(asked), rng)
        succeeded = screens < np.median(self.pictures.unaided)
        return Dialogues(cases, asked, talking, screens * pace, succeeded)

    def follow(self, interviewer: Interviewer, count: int, rng: np.random.Generator) -> Dialogues:
        """The dialogues of a policy that always takes its best question, as a search's does."""
        return self.play(lambda *state: self.interview.choose(interviewer, *state), count, rng)
