"""What a model must do before anybody is shown its pictures."""

import numpy as np
import torch

from pbig.errors import InvalidInputError
from pbig.models.folder_model import FolderModel
from pbig.models.images import Pixels, contact_sheet
from pbig.models.outputs import require_finite, require_repeatable, running
from pbig.search.space import MAX_DIM

_COLUMNS, _ROWS, _LARGEST_SIDE = 8, 4, 256


@torch.no_grad()
def check_model(model: FolderModel) -> None:
    """A picture must be a function of its latent alone."""
    space, side = model.space, model.manifest.image_size
    if space.dim > MAX_DIM:
        raise InvalidInputError(f"its latent has {space.dim} values, and the limit is {MAX_DIM}")
    latents = space.sample(4, np.random.default_rng(0))
    noise, labels = torch.tensor(latents[:, : space.width]), torch.from_numpy(space.labels(latents))
    with running():
        batch, again, alone = (model.draw(noise[:n], labels[:n]) for n in (4, 4, 1))
    if batch.shape[2:] != (side, side):
        raise InvalidInputError(f"it draws {list(batch.shape[2:])}, and not {side}×{side}")
    require_finite(batch)
    require_repeatable(batch, again, alone)
    if model.has_discriminator:
        with running(), torch.enable_grad():
            (scores, slopes), (first, _) = (model.discriminate(latents[:n], True) for n in (2, 1))
        if not (np.isfinite(slopes).all() and np.allclose(scores[0], first, 0.01, 0.01)):
            raise InvalidInputError(
                "its discriminator gives NaN, or depends on chance or its batch"
            )


def sample_sheet(model: FolderModel) -> Pixels:
    """A sheet of samples.

    With labels, each row has one value of the first, so that wrong names show.
    """
    space, rng, rows = model.space, np.random.default_rng(0), []
    conditions = [{a.name: value} for a in space.attributes[:1] for value in a.values[:16]]
    stride = -(-model.manifest.image_size // _LARGEST_SIDE)
    for condition in conditions or [{}] * _ROWS:
        with running():
            for latent in space.given(condition).sample(_COLUMNS, rng):
                rows.append(model.generate(latent[None])[0, ::stride, ::stride])
    return contact_sheet(np.stack(rows), _COLUMNS)
