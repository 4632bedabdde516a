"""Real sessions, without ids or times, as the orchestrator hands them to a MAML job."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pbig.errors import PbigError
from pbig.search.questions import Choice, Observation

ANSWERS_FILE, _FORMAT = "answers.npz", 1
_VERDICTS: tuple[Choice, ...] = ("equal", "neither")


def answers_path(job_folder: Path) -> Path:
    """The file lies among the job's checkpoints, and is removed with them."""
    return job_folder / ANSWERS_FILE


def encode_sessions(sessions: Sequence[Sequence[Observation]]) -> bytes:
    """A verdict is written as an index beyond the pictures."""
    arrays: dict[str, Any] = {"format": np.array(_FORMAT)}
    for i, session in enumerate(sessions):
        arrays[f"latents.{i}"] = np.array([o.latents for o in session], np.float16)
        arrays[f"choices.{i}"] = np.array([_options(o.latents).index(o.choice) for o in session])
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def read_sessions(path: Path) -> list[list[Observation]]:
    if not path.exists():
        raise PbigError("the study's answers aren't here: set the orchestrator's PBIG_ARTIFACTS")
    with np.load(path) as file:
        return [
            [
                Observation.of(latents.astype(np.float32), _options(latents)[choice])
                for latents, choice in zip(file[f"latents.{i}"], file[f"choices.{i}"], strict=True)
            ]
            for i in range(len(file) // 2)
        ]


def _options(latents: np.ndarray) -> list[Choice]:
    return [*range(len(latents)), *_VERDICTS]
