"""What a model must do before anybody is shown its pictures."""

import numpy as np
import torch

from pbig.errors import InvalidInputError
from pbig.models.images import Pixels, contact_sheet
from pbig.models.importing.probing import running
from pbig.models.model import Model
from pbig.rpc.codec import MAX_DIM

_TOLERANCE = 2 / 127.5  # Two levels, since a batch of another size rounds differently.
_COLUMNS, _ROWS, _LARGEST_SIDE = 8, 4, 256


@torch.no_grad()
def check_model(model: Model) -> None:
    """A picture must be a function of its latent alone."""
    space, side = model.space, model.folder.manifest.image_size
    if space.dim > MAX_DIM:
        raise InvalidInputError(f"its latent has {space.dim} values, and the limit is {MAX_DIM}")
    latents = space.sample(4, np.random.default_rng(0))
    noise, labels = torch.tensor(latents[:, : space.width]), torch.from_numpy(space.labels(latents))
    with running():
        batch, again, alone = (model.draw(noise[:n], labels[:n]) for n in (4, 4, 1))
    if batch.shape[2:] != (side, side):
        raise InvalidInputError(f"it draws {list(batch.shape[2:])}, and not {side}×{side}")
    if not batch.isfinite().all():
        raise InvalidInputError("its pictures have values that are NaN or infinite")
    if (batch - again).abs().max() > _TOLERANCE:
        raise InvalidInputError(
            "the same latent gives another picture each time: turn off its dropout or noise inputs"
        )
    if (batch[:1] - alone).abs().max() > _TOLERANCE:
        raise InvalidInputError(
            "a picture depends on the others in its batch: is its batch norm in training mode?"
        )
    if torch.equal(batch[1:], batch[:-1]):
        raise InvalidInputError("all of its pictures are the same")
    if model.folder.has_discriminator:
        with running(), torch.enable_grad():
            (scores, slopes), (first, _) = (model.discriminate(latents[:n], True) for n in (2, 1))
        if not (np.isfinite(slopes).all() and np.allclose(scores[0], first, 0.01, 0.01)):
            raise InvalidInputError(
                "its discriminator gives NaN, or depends on chance or its batch"
            )


def sample_sheet(model: Model) -> Pixels:
    """With labels, each row has one value of the first, so that wrong names show."""
    space, rng, rows = model.space, np.random.default_rng(0), []
    conditions = [{a.name: value} for a in space.attributes[:1] for value in a.values[:16]]
    stride = -(-model.folder.manifest.image_size // _LARGEST_SIDE)
    for condition in conditions or [{}] * _ROWS:
        with running():
            for latent in space.given(condition).sample(_COLUMNS, rng):
                rows.append(model.generate(latent[None])[0, ::stride, ::stride])
    return contact_sheet(np.stack(rows), _COLUMNS)
