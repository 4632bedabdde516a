"""How far a picture is from a person's target, as a linear function of what we don't know.

With features f, remainders r and a weight w for each aspect, the squared distance is

    d²(x, t) = Σ w |f(x) - f(t)|² + Σ w β (r(x)² + r(t)²)

The latent itself is one more aspect, with no remainder. Expanding the square gives
d² = design_row(x) · preference, where a *preference* vector holds, in order:

    w f(t)     the target, in each feature
    w          for each aspect
    w β        for each remainder: how much farther a busy picture is from everything
    a constant the terms in t alone
    θ          the distance beyond which the person says "neither". It is no part of d².
"""

import numpy as np
import torch
from torch import Tensor

from pbig.search.embedding import Embedding
from pbig.search.space import Latents, SearchSpace
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.tensors import to_tensor


class Geometry:
    def __init__(
        self, settings: IdealPointSettings, space: SearchSpace, embedding: Embedding
    ) -> None:
        embedding = embedding.placed()
        self._settings, self._embedding = settings, embedding
        # Scaled so, two random latents have a squared distance of 1.
        scale = torch.full((space.dim,), settings.attribute_scale)
        scale[: space.noise_dim] = (2 * space.noise_dim) ** -0.5 / space.deviation
        scale[space.noise_dim : space.width] = 1e-3  # A fixed code tells no two latents apart.
        unlike = sum(2 - 2 / len(attribute.values) for attribute in space.attributes)
        self._scale = scale / (1 + unlike * settings.attribute_scale**2) ** 0.5

        sizes = torch.tensor([*embedding.sizes, space.dim])
        self._seen, self._features = sum(embedding.sizes), int(sizes.sum())
        self._aspect = torch.repeat_interleave(sizes)  # Of each feature.
        self._members = torch.eye(len(sizes))[self._aspect]
        own = settings.latent_share if embedding.sizes else 1.0
        self._shares = torch.cat([(1 - own) * embedding.shares, torch.tensor([own])])
        self._weights = self._shares[self._aspect]
        self._visible, self._caution = self._weights.clone(), 0.0
        if embedding.sizes:
            self._caution = settings.caution
            self._visible[self._seen :] = 0
            self._visible /= 1 - own

    def design_rows(self, latents: Tensor) -> Tensor:
        """Latents [n, dim] to rows [n, preference]."""
        features, remainders = self._perceive(latents, self._embedding(latents))
        constant = torch.tensor([1.0, 0.0]).expand(len(latents), 2)
        energies = features.square() @ self._members
        return torch.cat([-2 * features, energies, remainders.square(), constant], 1)

    def slopes(self, latent: Tensor, preferences: Tensor) -> Tensor:
        """The gradient of d² at one latent [dim], for each preference [n, preference]: [n, dim]."""
        linear = self._embedding.linearise(latent)
        features, remainders = self._perceive(latent, linear.outputs)
        aspects = len(self._shares)
        target, weights, busy, _ = preferences.split([self._features, aspects, aspects - 1, 2], 1)
        pull = 2 * (weights[:, self._aspect] * features - target)
        seen = torch.cat([pull[:, : self._seen], 2 * busy * remainders], 1)
        return linear.pull_back(seen).addcmul(pull[:, self._seen :], self._scale)

    def noise(self, rows: Tensor) -> Tensor:
        """The error in comparing described pictures, which grows with how unlike they look.

        [..., pictures, preference] to [...].
        """
        features, settings = rows[..., : self._features], self._settings
        spread = (features - features.mean(-2, keepdim=True)).square().sum(-2) @ self._visible
        squared_separation = spread / (2 * rows.shape[-2] - 2)
        return torch.sqrt(settings.noise_floor**2 + settings.noise_growth**2 * squared_separation)

    def cautious(self, preference: Tensor) -> Tensor:
        """The preference with a pull toward short latents.

        A descent finds the embedding's errors as readily as the target, and they grow with length.
        """
        preference = preference.clone()
        preference[self._features + len(self._shares) - 1] += self._caution
        return preference

    def targets(self, preferences: Tensor) -> Tensor:
        """The latent that each preference points at, up to a positive factor."""
        return preferences[..., self._seen : self._features].div(self._scale)

    def uncertainty(self, root: Tensor) -> float:
        """The squared distance that is owed to not knowing the target, given a belief's root."""
        return float((root[: self._features].square().sum(1) / self._weights).sum())

    def preferences(self, targets: Latents, rng: np.random.Generator) -> Tensor:
        """For each target, the preference of a random person who has it in mind."""
        settings, latents = self._settings, to_tensor(targets)

        def noise(*shape: int) -> Tensor:
            return to_tensor(rng.standard_normal((len(targets), *shape), np.float32))

        features, remainders = self._perceive(latents, self._embedding(latents))
        features = features + settings.mismatch * features.std(0) * noise(self._features)
        weights = self._shares * (settings.weight_spread * noise(len(self._shares))).exp()
        weights /= weights.sum(1, keepdim=True)
        busy = settings.remainder_weight * weights[:, :-1]
        constant = (weights * (features.square() @ self._members)).sum(1)
        constant += (busy * remainders.square()).sum(1)
        parts = [
            weights[:, self._aspect] * features,
            weights,
            busy * (1 + settings.weight_spread * noise(busy.shape[1])),
            constant[:, None],
            settings.neither + settings.neither_spread * noise(1),
        ]
        return torch.cat(parts, 1)

    def _perceive(self, latents: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
        features = torch.cat([outputs[..., : self._seen], latents * self._scale], -1)
        return features, outputs[..., self._seen :]
