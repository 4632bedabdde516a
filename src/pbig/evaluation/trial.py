"""One simulated search, run by the same `Search` as a notebook's and the services'."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from PIL.Image import Image

from pbig.errors import InvalidInputError
from pbig.evaluation.judges import Judge, load_judge, relative_distances, term_distances
from pbig.evaluation.person import answer
from pbig.evaluation.protocol import Task, TrialResult, TrialSpec
from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.models.model import Model
from pbig.models.settings import PretrainedSettings
from pbig.search.learned import pinned
from pbig.search.registry import find_strategy
from pbig.search.search import Search
from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace, rounded

_CALIBRATION_SAMPLES = 64


def calibrate(model: Model, judge: Judge) -> tuple[float, ...]:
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
    catalog, version = Catalog(settings), spec.model_version
    judge = load_judge(spec.person.judge, spec.person.judge_size, settings.judge_weights)
    model, kind = FolderModel(catalog.version(version)), find_strategy(spec.strategy).artifact
    id = pinned(spec, kind)
    artifact = catalog.read(kind, version, id) if kind and id else None
    create = partial(Search, strategy=spec.strategy, settings=spec.settings, artifact=artifact)
    return run_trial(spec, model, judge, create, on_answer)


def run_trial(
    spec: Task,
    model: Model,
    judge: Judge,
    create: Callable[..., Search],
    on_answer: Callable[[int], None] = lambda _: None,
    target: Latents | None = None,
) -> TrialResult:
    """`create` is `Search` with a method filled in. `target` replaces the spec's random one.

    The person also marks a winner as best whenever it is closer than the best so far.
    """
    if target is None:
        target = target_latent(model.space, spec.seed, spec.target)
    wanted = judge.see(model.generate(target[None]))
    space = model.space.like(target) if spec.told_attributes else model.space
    seed = int(Stream.TRIAL.rng(spec.seed, spec.target).integers(2**53))
    search = create(model, choices=spec.choices, seed=seed, condition=space)

    def distances(images: Sequence[Image]) -> np.ndarray:
        pixels = np.stack([np.asarray(image) for image in images])
        return relative_distances(judge.see(pixels), wanted, spec.scales)[:, 0]

    person_rng, verdicts, best_distance = Stream.PERSON.rng(seed), Counter[str](), np.inf
    checkpoints, scored = set(spec.checkpoints), [(search.estimate, search.progress)]
    for turn in range(1, spec.answers + 1):
        seen = distances((query := search.ask()).images)
        choice = answer(spec.person, seen, person_rng)
        distance = seen[choice] if isinstance(choice, int) else np.inf
        search.tell(query, choice, best=bool(distance < best_distance))
        best_distance = min(distance, best_distance)
        verdicts[query.question.answer(choice, spec.choices).kind] += 1
        if turn in checkpoints:
            scored.append((search.estimate, search.progress))
        on_answer(turn)

    return TrialResult(
        distances=distances([estimate.image for estimate, _ in scored]).tolist(),
        estimates=[estimate.latent.tolist() for estimate, _ in scored],
        verdicts=verdicts,
        progress=[progress for _, progress in scored if progress],
    )
