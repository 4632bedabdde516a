"""One simulated search, run by the same `Search` as a notebook's and the services'."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from threading import Condition

import numpy as np
import torch
from cachetools import LRUCache, cached
from PIL.Image import Image

from pbig.evaluation.identification import LineUp
from pbig.evaluation.judges import Judge, load_judge, relative_distances
from pbig.evaluation.person import SimulatedPerson
from pbig.evaluation.protocol import Task, TrialResult, TrialSpec
from pbig.evaluation.targets import Target
from pbig.models.catalog import Catalog
from pbig.models.folder import ModelFolder
from pbig.models.folder_model import FolderModel
from pbig.models.images import Pixels
from pbig.models.model import Model
from pbig.models.settings import PretrainedSettings
from pbig.search.learned import pinned
from pbig.search.registry import find_strategy
from pbig.search.search import Search
from pbig.search.seeds import Stream


def play(
    spec: TrialSpec, settings: PretrainedSettings, on_answer: Callable[[int], None] = lambda _: None
) -> TrialResult:
    """Loads what a trial names, and runs it on one CPU thread, so that it repeats exactly."""
    torch.set_num_threads(1)
    catalog, version = Catalog(settings), spec.model_version
    judge = load_judge(spec.person.judge, spec.person.judge_size, settings.judge_weights)
    model, line_up = _load(catalog.version(version), judge)
    kind = find_strategy(spec.strategy).artifact
    id = pinned(spec, kind)
    artifact = catalog.read(kind, version, id) if kind and id else None
    create = partial(Search, strategy=spec.strategy, settings=spec.settings, artifact=artifact)
    return run_trial(spec, model, judge, create, on_answer, line_up=line_up)


@cached(LRUCache(1), lambda folder, judge: (folder.version, judge), condition=Condition())
def _load(folder: ModelFolder, judge: Judge) -> tuple[Model, LineUp]:
    """A benchmark's trials share these, since a line-up costs as much as several trials."""
    model = FolderModel(folder)
    return model, LineUp(model, judge)


def run_trial(
    spec: Task,
    model: Model,
    judge: Judge,
    create: Callable[..., Search],
    on_answer: Callable[[int], None] = lambda _: None,
    target: Target | None = None,
    line_up: LineUp | None = None,
) -> TrialResult:
    """`create` is `Search` with a method filled in. `target` replaces the spec's own.

    The person also marks a winner as best whenever it is closer, as a whole, than the best so far.
    Identification is scored only with a `line_up`.
    """
    target = target or Target.of(spec, model)
    space = target.space if spec.told_attributes else model.space
    seed = int(Stream.TRIAL.rng(spec.seed, spec.target).integers(2**53))
    search = create(model, choices=spec.choices, seed=seed, condition=space, parts=spec.parts)
    person = SimulatedPerson(spec, model, judge, target, seed)

    verdicts, parts, spreads, best_distance = Counter[str](), Counter[str](), [], np.inf
    checkpoints, scored = set(spec.checkpoints), [(search.estimate, search.progress)]
    for turn in range(1, spec.answers + 1):
        query = search.ask()
        response = person.respond(_pixels(query.images), query.part)
        is_best = query.part is None and response.distance < best_distance
        search.tell(query, response.choice, best=is_best)
        best_distance = response.distance if is_best else best_distance
        verdicts[query.question.answer(response.choice, spec.choices).kind] += 1
        parts.update([query.part.name] if query.part else [])
        spreads.append(round(response.spread, 3))
        if turn in checkpoints:
            scored.append((search.estimate, search.progress))
        on_answer(turn)

    pictures = _pixels([estimate.image for estimate, _ in scored])
    latents = np.stack([estimate.latent for estimate, _ in scored])
    wanted = judge.see(target.picture[None])
    return TrialResult(
        distances=relative_distances(judge.see(pictures), wanted, spec.scales)[:, 0].tolist(),
        estimates=latents.tolist(),
        identified=line_up.identifies(pictures, target.picture) if line_up else [],
        attributes=target.shared_attributes(latents),
        progress=[progress for _, progress in scored if progress],
        verdicts=verdicts,
        parts=parts,
        spreads=spreads,
    )


def _pixels(images: Sequence[Image]) -> Pixels:
    return np.stack([np.asarray(image) for image in images])
