"""One run that trains an interviewer under each reward, and compares them. It resumes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from safetensors.numpy import load_file, save

from pbig.evaluation.witness import UNSURE
from pbig.models.model import Model
from pbig.runtime.files import write_atomically
from pbig.runtime.progress import Report
from pbig.search.interview import INFORMATION_GAIN, Interviewer
from pbig.search.seeds import Stream
from pbig.training.interview.cases import Cases
from pbig.training.interview.dialogues import PicturePhase, Simulator
from pbig.training.interview.policy import train
from pbig.training.interview.recipe import InterviewRecipe, require_askable
from pbig.training.interview.rewards import REWARDS
from pbig.training.interview.searches import Searches

_SAVE_EVERY, _HELD_OUT = 20, 20_000


def simulate(model: Model, recipe: InterviewRecipe, folder: Path, report: Report) -> Simulator:
    """Runs searches after random interviews, to see what an answer saves on this model."""
    require_askable(model.space)
    searches, rng = Searches(model, recipe.screens), Stream.META_DATA.rng(recipe.seed)
    interview = searches.interview
    cases = Cases.of(interview, model.space.sample(recipe.searches, rng), recipe.person, rng)
    # Long interviews and short ones, since the slope is fitted to their difference.
    asked = rng.random(cases.said.shape) < rng.beta(0.5, 0.5, (recipe.searches, 1))
    seeds = rng.integers(2**53, size=recipe.searches)
    embedding = model.learned.get("embedding")
    path = folder / f"searches-{embedding and embedding.id}.safetensors"
    screens = load_file(path)["screens"].tolist() if path.exists() else []
    for i in range(len(screens), recipe.searches):
        report(i / recipe.searches, f"simulating search {i + 1}")
        given = np.flatnonzero(asked[i] & (cases.said[i] != UNSURE))
        said = {interview.attributes[a]: cases.said[i, a] for a in given}
        screens.append(searches.screens_needed(cases.targets[i], said, seeds[i]))
        if len(screens) % _SAVE_EVERY == 0:
            write_atomically(path, save({"screens": np.array(screens)}))
    pictures = PicturePhase.fit(cases.head_start(asked), np.array(screens))
    return Simulator(interview, recipe.person, pictures)


def candidates(
    simulators: Sequence[Simulator], recipe: InterviewRecipe, report: Report
) -> dict[str, Interviewer]:
    """Plain information gain, and the policy that each reward trains."""
    found = {"information gain": INFORMATION_GAIN}
    for i, (name, reward) in enumerate(REWARDS.items()):

        def on_step(step: int, i: int = i, name: str = name) -> None:
            report((i + step / recipe.steps) / len(REWARDS), f"{name} reward, step {step}")

        found[name] = train(simulators, reward, recipe, on_step)
    return found


def compare(
    simulators: Sequence[Simulator], interviewers: Mapping[str, Interviewer], seed: int
) -> dict[str, float]:
    """Each one's mean seconds to identify the target, with the same new people for all."""
    return {
        name: fmean(
            simulator.follow(interviewer, _HELD_OUT, Stream.HELD_OUT.rng(seed)).seconds.mean()
            for simulator in simulators
        )
        for name, interviewer in interviewers.items()
    }
