"""One simulated search, on the same strategy and selection code that the services run."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from pbig.errors import InvalidInputError
from pbig.evaluation.judges import Judge, load_judge, relative_distances, term_distances
from pbig.evaluation.person import answer
from pbig.evaluation.protocol import Task, TrialResult, TrialSpec
from pbig.models.catalog import Catalog
from pbig.models.model import Model, Painter
from pbig.models.settings import PretrainedSettings
from pbig.models.weights import read_embedding, read_warm_start
from pbig.search.history import Observation
from pbig.search.seeds import Stream
from pbig.search.selection import select_query
from pbig.search.space import Latents, SearchSpace, rounded
from pbig.search.strategy import Foreknowledge, Strategy, create_strategy

_CALIBRATION_SAMPLES = 64


def calibrate(model: Painter, judge: Judge) -> tuple[float, ...]:
    """Each of the judge's terms, averaged over all pairs of a fixed set of random samples."""
    count = _CALIBRATION_SAMPLES
    features = judge.see(model.generate(model.space.sample(count, Stream.CALIBRATE.rng(0))))
    scales = term_distances(features, features).sum((0, 1)) / (count * (count - 1))
    if not scales.all():
        raise InvalidInputError("to this judge, all of this model's pictures look the same")
    return tuple(float(f"{scale:.5g}") for scale in scales)


def target_latent(space: SearchSpace, seed: int, target: int) -> Latents:
    latent: Latents = rounded(space.sample(1, Stream.TARGET.rng(seed, target)))[0]
    return latent


def play(
    spec: TrialSpec, settings: PretrainedSettings, on_answer: Callable[[int], None] = lambda _: None
) -> TrialResult:
    """Loads what a trial names, and runs it on one CPU thread, so that it repeats exactly."""
    torch.set_num_threads(1)
    catalog, version = Catalog(settings.home), spec.model_version
    judge = load_judge(spec.person.judge, spec.person.judge_size, settings.judge_weights)
    known = Foreknowledge(
        read_warm_start(catalog, spec.warm_start, version),
        read_embedding(catalog, spec.embedding, version),
    )
    create = partial(create_strategy, spec.settings, known=known)
    return run_trial(spec, Model(catalog.version(version)), judge, create, on_answer)


def run_trial(
    spec: Task,
    model: Painter,
    judge: Judge,
    create: Callable[[SearchSpace, int], Strategy],
    on_answer: Callable[[int], None] = lambda _: None,
    target: Latents | None = None,
) -> TrialResult:
    """`create` takes a space and a seed. `target` replaces the spec's sample of the prior.

    The person also marks a winner as best whenever it is closer than the best so far. Only `pbig`
    makes use of that.
    """
    if target is None:
        target = target_latent(model.space, spec.seed, spec.target)
    wanted = judge.see(model.generate(target[None]))
    space = model.space.like(target) if spec.told_attributes else model.space
    seed = int(Stream.TRIAL.rng(spec.seed, spec.target).integers(2**53))
    strategy, critic = create(space, seed), model.critic

    def distances(latents: Latents) -> np.ndarray:
        return relative_distances(judge.see(model.generate(latents)), wanted, spec.scales)[:, 0]

    person_rng, verdicts = Stream.PERSON.rng(seed), Counter[str]()
    best, best_distance = None, np.inf
    proposal = strategy.propose(space, None, spec.choices, 0, critic)
    proposals = [proposal]
    for turn in range(1, spec.answers + 1):
        latents = select_query(proposal, spec.choices, Stream.SELECT.rng(seed, turn - 1))
        seen = distances(latents)
        choice = answer(spec.person, seen, person_rng)
        if isinstance(choice, int) and seen[choice] < best_distance:
            best, best_distance = latents[choice], seen[choice]
        verdicts["chosen" if isinstance(choice, int) else choice] += 1
        strategy.observe([Observation(latents, choice, best=best)])
        proposal = strategy.propose(space, proposal.estimate, spec.choices, turn, critic)
        proposals.append(proposal)
        on_answer(turn)

    kept = [proposals[answers] for answers in spec.checkpoints]
    scored = np.stack([proposal.estimate for proposal in kept])
    return TrialResult(
        distances=distances(scored).tolist(),
        estimates=scored.tolist(),
        verdicts=verdicts,
        progress=[proposal.progress for proposal in kept if proposal.progress],
    )
