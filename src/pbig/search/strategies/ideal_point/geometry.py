"""How far a picture is from a person's target.

With features f, remainders r and a weight w for each aspect, the squared distance is

    d²(x, t) = Σ s w (|f(x) - f(t)|² + b r(x)² + b r(t)² + floor)

The shares s depend on the *region* that is asked about: the whole picture, or a part. The latent
itself is one more aspect, with no remainder. The weights w and b are the person's own. Expanding
the square gives a dot product, d² = (mask(region) ⊙ design_row(x)) · preference(t, w, b), so that
one matrix product compares every picture with every guess at the target.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.search.embedding import Embedding
from pbig.search.parts import Part
from pbig.search.seeds import Stream
from pbig.search.space import SearchSpace
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.tensors import to_tensor

_REMAINDER_SPREAD = 0.6  # How much people differ in b, as the deviation of its logarithm.
# A good embedding leaves at most this share of a squared distance to its remainders.
_GOOD_REMAINDER = 0.3
_LATENT_SHARE_OF_DOUBT = 0.3


class Geometry:
    def __init__(
        self, settings: IdealPointSettings, space: SearchSpace, embedding: Embedding
    ) -> None:
        self._settings, self._embedding = settings, embedding.placed()
        # Scaled so, two random latents have a squared distance of 1.
        scale = torch.full((space.dim,), settings.attribute_scale)
        scale[: space.noise_dim] = (2 * space.noise_dim) ** -0.5 / space.deviation
        scale[space.noise_dim : space.width] = 0  # A fixed code tells no two latents apart.
        unlike = sum(2 - 2 / len(attribute.values) for attribute in space.attributes)
        self._scale = scale / (1 + unlike * settings.attribute_scale**2) ** 0.5

        sizes = torch.tensor([*embedding.sizes, space.dim])
        self.aspects, self.features = len(sizes), int(sizes.sum())
        self.leanings = self.aspects + 1
        self._members = torch.eye(self.aspects)[torch.repeat_interleave(sizes)]
        # From 0 to 1. A poor embedding holds only nearby, and leaves more for the latent to say.
        self.trust = _GOOD_REMAINDER / max(self._remainder(space), _GOOD_REMAINDER)
        seen = (1 - settings.latent_share) * (1 - _LATENT_SHARE_OF_DOUBT * (1 - self.trust))
        own = 1 - seen if embedding.sizes else 1.0
        self._shares = torch.cat([(1 - own) * self._embedding.shares, torch.tensor([own])])
        alone = torch.eye(self.aspects)[-1 - len(embedding.parts) : -1]
        shares = torch.cat([self._shares[None], self._shares.lerp(alone, settings.part_focus)])
        masks = torch.cat([shares @ self._members.T, shares.repeat(1, 3)], 1)
        # None is the whole picture.
        self.masks: dict[Part | None, Tensor] = dict(
            zip([None, *embedding.parts], masks, strict=True)
        )

    def design_rows(self, latents: Tensor) -> Tensor:
        """Latents [n, dim] to rows [n, preference]."""
        features, energies, remainders = self._perceive(latents)
        floored, constant = energies + self._settings.floor, torch.ones_like(energies)
        return torch.cat([-2 * features, floored, remainders, constant], 1)

    def preferences(self, targets: Tensor, leanings: Tensor) -> Tensor:
        """Targets [n, dim] to [n, preference].

        `leanings` [n, leanings] are each person's w and then b, in deviations from the usual.
        """
        features, energies, remainders = self._perceive(targets)
        leanings, busy = leanings.split([self.aspects, 1], 1)
        busy = self._settings.remainder_weight * (_REMAINDER_SPREAD * busy).exp()
        weights = (self._settings.weight_spread * leanings).exp()
        weights = weights / (weights @ self._shares)[:, None]
        pulls, busy = features * (weights @ self._members.T), weights * busy
        return torch.cat([pulls, weights, busy, (weights * energies).addcmul(busy, remainders)], 1)

    def separation(self, rows: Tensor, masks: Tensor) -> Tensor:
        """The mean squared distance between a query's pictures, by their features alone.

        Rows [..., pictures, preference] and masks [regions, preference] give [..., regions].
        """
        features = rows[..., : self.features]
        spread = (features - features.mean(-2, keepdim=True)).square().sum(-2)
        return spread @ masks[:, : self.features].T / (2 * rows.shape[-2] - 2)

    def appearances(self, preferences: Tensor) -> Tensor:
        """The targets' features, scaled so that distances between them are the whole picture's."""
        weights = preferences[:, self.features : self.features + self.aspects] @ self._members.T
        return preferences[:, : self.features] / weights * self.masks[None][: self.features].sqrt()

    def _remainder(self, space: SearchSpace) -> float:
        """The share of two random pictures' squared distance that the features leave out."""
        outputs = self._embedding(to_tensor(space.sample(256, Stream.INITIALISE.rng(0))))
        remainders = outputs[:, sum(self._embedding.sizes) :]
        return 2 * float(remainders.square().mean(0) @ self._embedding.shares)

    def _perceive(self, latents: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The features, and each aspect's |f|² and r²."""
        seen = self.features - len(self._scale)
        features, remainders = self._embedding(latents).split([seen, self.aspects - 1], 1)
        features = torch.cat([features, latents * self._scale], 1)
        return features, features * features @ self._members, F.pad(remainders * remainders, (0, 1))


def log_distances(rows: Tensor, preferences: Tensor) -> Tensor:
    """Masked rows [..., preference] and preferences [n, preference] give [..., n]."""
    return (rows @ preferences.T).clamp_min(1e-4).log() / 2
