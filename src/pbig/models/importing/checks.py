"""What a model must do before anybody is shown its pictures.

A large model draws them one at a time, and a slow one draws few.
"""

import gc
import time

import numpy as np
import torch
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.folder import ModelFolder
from pbig.models.folder_model import FolderModel
from pbig.models.images import Pixels, contact_sheet
from pbig.models.memory.admission import require_fit, trial_grounds
from pbig.models.memory.footprint import Footprint, is_opaque
from pbig.models.memory.measuring import count, try_out
from pbig.models.memory.plan import Limits, MemorySettings, plan_for
from pbig.models.outputs import require_finite, require_repeatable, running
from pbig.runtime.compute import CPU
from pbig.runtime.memory import release_freed_memory
from pbig.runtime.settings import load_settings
from pbig.search.space import MAX_DIM, Latents

_COLUMNS, _ROWS, _LARGEST_SIDE = 8, 4, 256
_SLOW_SECONDS, _SHEET_SECONDS = 1, 10
_PROMPT = "a photo of a house"


def load_measured(folder: ModelFolder) -> tuple[FolderModel, Footprint, str]:
    """The model as this process can run it, its footprint, and what generators would leave out."""
    if (dim := folder.space.dim) > MAX_DIM:
        raise InvalidInputError(f"its latent has {dim} values, and the limit is {MAX_DIM}")
    if folder.manifest.architecture.kind == "diffusers":
        gc.collect()  # The importer's copy of the pipeline has cycles.
    release_freed_memory()
    if is_opaque(folder):
        device, room = trial_grounds(folder)
        footprint, networks = try_out(folder, device, room)
    else:
        device, footprint, networks = CPU, count(folder), None
    note = require_fit(folder, lambda _: footprint)
    here = Limits.here(load_settings(MemorySettings))
    plan = plan_for(folder, footprint, here if device.type == "cuda" else Limits(here.main))
    return FolderModel(plan.folder, device, plan.batches, networks), footprint, note


@torch.no_grad()
def check_model(model: FolderModel) -> float:
    """A picture must be a function of its latent alone. Returns the seconds that one takes."""
    side, latents = model.manifest.image_size, _samples(model, {}, 4, np.random.default_rng(0))
    began = time.monotonic()
    alone = _draw(model, latents[:1])
    slow = (seconds := time.monotonic() - began) > _SLOW_SECONDS
    if alone.shape[2:] != (side, side):
        raise InvalidInputError(f"it draws {list(alone.shape[2:])}, and not {side}×{side}")
    batch = _draw(model, latents := latents[: 2 if slow else 4])
    require_finite(batch)
    # If the first came out the same twice, drawing the others again would show little more.
    again = batch if slow and torch.equal(batch[:1], alone) else _draw(model, latents)
    require_repeatable(batch, again, alone)
    if model.has_discriminator:
        with running(), torch.enable_grad():
            scores, _ = model.discriminate(latents[: 1 if slow else 2])
            first, slopes = model.discriminate(latents[:1], with_gradient=True)
        if not (np.isfinite(slopes).all() and np.allclose(scores[0], first, 0.01, 0.01)):
            raise InvalidInputError(
                "its discriminator gives NaN, or depends on chance or its batch"
            )
    return seconds


def sample_sheet(model: FolderModel, seconds: float) -> Pixels:
    """As many samples as there is time for, at `seconds` each.

    With labels, each row has one value of the first, so that wrong names show.
    """
    rng, rows, most = np.random.default_rng(0), [], max(int(_SHEET_SECONDS / (seconds + 1e-6)), 1)
    conditions = [{a.name: value} for a in model.space.attributes[:1] for value in a.values[:16]]
    conditions = conditions[:most] or [{}] * min(max(most // _COLUMNS, 1), _ROWS)
    columns = min(most // len(conditions), _COLUMNS)
    stride = -(-model.manifest.image_size // _LARGEST_SIDE)
    for condition in conditions:
        with running():
            for latent in _samples(model, condition, columns, rng):
                rows.append(model.generate(latent[None])[0, ::stride, ::stride].copy())
    return contact_sheet(np.stack(rows), columns)


def _samples(
    model: FolderModel, condition: dict[str, str], count: int, rng: np.random.Generator
) -> Latents:
    space = model.space.given(condition)
    return (space.coded(model.encode(_PROMPT)) if space.prompted else space).sample(count, rng)


def _draw(model: FolderModel, latents: Latents) -> Tensor:
    size, space = model.batches.pictures, model.space
    noise, labels = torch.tensor(latents[:, : space.width]), torch.from_numpy(space.labels(latents))
    with running():
        parts = zip(noise.split(size), labels.split(size), strict=True)
        return torch.cat([model.draw(*part).cpu() for part in parts])
