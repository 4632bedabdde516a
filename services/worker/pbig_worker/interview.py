"""The interview job: trains a policy under each reward, and stores the best if it is an advance."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from pbig.errors import InvalidInputError
from pbig.jobs.records import InterviewJob
from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.runtime.progress import Report
from pbig.search.interview import DEFAULT_INTERVIEWER, Interviewer
from pbig.search.interviewer_file import encode_interviewer
from pbig.training.interview.run import candidates, compare, simulate
from pbig_worker.importing import within
from pbig_worker.settings import WorkerSettings

_SEARCHING = 0.8  # About this share of the time goes on whole searches.
_CURRENT, _NONE = "the current one", "no interview"


def learn_interviewer(
    spec: InterviewJob, folder: Path, settings: WorkerSettings, report: Report
) -> tuple[str, dict[str, Any]]:
    """The result names an interviewer only if it beats the one that new searches get."""
    torch.set_num_threads(1)
    catalog, version = Catalog(settings), spec.model_version
    model = FolderModel(catalog.version(version))
    model.learned = catalog.learned(version)
    simulator = simulate(model, spec, folder, within(report, 0, _SEARCHING))
    rival, current = model.learned.get("interviewer"), DEFAULT_INTERVIEWER
    with suppress(InvalidInputError):  # A damaged one has given way to the default.
        current = model.interviewer
    # The first of several that tie is the best, so a tie changes nothing.
    policies = {_CURRENT: current, _NONE: Interviewer()}
    policies |= candidates([simulator], spec, within(report, _SEARCHING, 1))
    seconds = compare([simulator], policies, spec.seed)
    best = min(seconds, key=seconds.__getitem__)
    id = None if best == _CURRENT else catalog.write(encode_interviewer(policies[best], version))
    figures = ", ".join(f"{name} {each:.1f}" for name, each in seconds.items())
    return (
        f"{f'published {id} ({best})' if id else 'not published'}: "
        f"simulated seconds to a likeness: {figures}",
        {
            "interviewer": id,
            "policy": best,
            "seconds": seconds,
            "screens_per_nat": simulator.pictures.screens_per_nat,
            "compared_with": rival and rival.id,
        },
    )
