"""How far a picture is from a person's target.

With features f, remainders r and a weight w for each aspect, the squared distance is

    d²(x, t) = Σ s w (|f(x) - f(t)|² + b r(x)² + b r(t)² + floor)

The shares s depend on the *region* that is asked about: the whole picture, or a part. The latent
itself is one more aspect, with no remainder. The weights w and b are the person's own. Expanding
the square gives a dot product, d² = (mask(region) ⊙ design_row(x)) · preference(t, w, b), so that
one matrix product compares every picture with every guess at the target. Its columns are:

    terms(t)        f      |f|² + floor / 2    r²    1                   1
    preference      w f    w (…)               wb r² w                   wb
    design_row(x)   -2 f   1                   1     |f|² + floor / 2    r²
"""

from collections.abc import Callable

import numpy as np

from pbig.search.embedding import Embedding
from pbig.search.parts import Part
from pbig.search.seeds import Stream
from pbig.search.space import Latents, SearchSpace
from pbig.search.strategies.ideal_point.arrays import Floats, Pullback
from pbig.search.strategies.ideal_point.network import Network
from pbig.search.strategies.ideal_point.settings import IdealPointSettings

_REMAINDER_SPREAD = 0.6  # How much people differ in b, as the deviation of its logarithm.
# A good embedding leaves at most this share of a squared distance to its remainders.
_GOOD_REMAINDER = 0.3
_LATENT_SHARE_OF_DOUBT = 0.3
_LEAST_SQUARE = 1e-4


class Geometry:
    def __init__(
        self, settings: IdealPointSettings, space: SearchSpace, embedding: Embedding
    ) -> None:
        self._settings, self._network = settings, Network(embedding)
        # Scaled so, two random latents have a squared distance of 1.
        scale = np.full(space.dim, settings.attribute_scale, np.float32)
        scale[: space.noise_dim] = (2 * space.noise_dim) ** -0.5 / space.deviation
        scale[space.noise_dim : space.width] = 0  # A fixed code tells no two latents apart.
        unlike = sum(2 - 2 / len(attribute.values) for attribute in space.attributes)
        self._scale = scale / (1 + unlike * settings.attribute_scale**2) ** 0.5

        sizes, self._seen = [*embedding.sizes, space.dim], sum(embedding.sizes)
        self.aspects, self.features = len(sizes), sum(sizes)
        self.leanings = self.aspects + 1
        # [2 aspects, preference]: which of the weights, w or wb, multiplies each column.
        each = np.eye(2 * self.aspects, dtype=np.float32)
        self._columns = np.hstack([each[:, : self.aspects].repeat(sizes, 1), each, each])
        self._members = self._columns[: self.aspects, : self.features].copy()

        # From 0 to 1. A poor embedding holds only nearby, and leaves more for the latent to say.
        shares = embedding.shares.numpy(force=True)
        self.trust = _GOOD_REMAINDER / max(self._remainder(space, shares), _GOOD_REMAINDER)
        seen = (1 - settings.latent_share) * (1 - _LATENT_SHARE_OF_DOUBT * (1 - self.trust))
        own = 1 - seen if embedding.sizes else 1.0
        self._shares = whole = np.array([*(1 - own) * shares, own], np.float32)
        alone = np.eye(self.aspects, dtype=np.float32)[-1 - len(embedding.parts) : -1]
        shares = np.vstack([whole, whole + settings.part_focus * (alone - whole)])
        # None is the whole picture.
        self.masks: dict[Part | None, Floats] = dict(
            zip([None, *embedding.parts], np.tile(shares, 2) @ self._columns, strict=True)
        )

    def design_rows(self, latents: Latents) -> Floats:
        """Latents [n, dim] to rows [n, preference]."""
        return self._as_rows(self._terms(latents)[0])

    def squared_distances(
        self, latents: Latents, preference: Floats
    ) -> tuple[Floats, Callable[[], Floats]]:
        """Of latents [n, dim] from one masked preference, and a function for their gradients."""
        (terms, pullback), row = self._terms(latents), self._as_rows(preference[None])
        return terms @ row[0], lambda: pullback(row.repeat(len(terms), 0))

    def preferences(
        self, targets: Latents, leanings: Floats
    ) -> tuple[Floats, Callable[[Floats], tuple[Floats, Floats]]]:
        """Targets [n, dim] to [n, preference]. The pullback gives gradients by both arguments.

        `leanings` [n, leanings] are each person's w and then b, in deviations from the usual.
        """
        (terms, by_targets), (weights, by_leanings) = self._terms(targets), self._weights(leanings)
        factors = weights @ self._columns

        def pullback(gradient: Floats) -> tuple[Floats, Floats]:
            return by_targets(gradient * factors), by_leanings((gradient * terms) @ self._columns.T)

        return terms * factors, pullback

    def with_leanings(self, preferences: Floats, leanings: Floats) -> Floats:
        """The preferences that one person, with these leanings, has for the same targets."""
        ratios = self._weights(leanings[None])[0] / preferences[:, -2 * self.aspects :]
        return preferences * (ratios @ self._columns)

    def separation(self, rows: Floats, masks: Floats) -> Floats:
        """The mean squared distance between a query's pictures, by their features alone.

        Rows [pictures, ..., preference] and masks [regions, preference] give [..., regions].
        """
        features = rows[..., : self.features]
        spread = np.square(features - features.sum(0) / len(rows)).sum(0)
        separation: Floats = spread @ masks[:, : self.features].T / (2 * len(rows) - 2)
        return separation

    def appearances(self, preferences: Floats) -> Floats:
        """The targets' features, scaled so that distances between them are the whole picture's."""
        weights = preferences[:, -2 * self.aspects : -self.aspects]
        return preferences[:, : self.features] * (np.sqrt(self._shares) / weights @ self._members)

    def _remainder(self, space: SearchSpace, shares: Floats) -> float:
        """The share of two random pictures' squared distance that the features leave out."""
        outputs, _ = self._network(space.sample(256, Stream.INITIALISE.rng(0)))
        return 2 * float(np.square(outputs[:, self._seen :]).mean(0) @ shares)

    def _terms(self, latents: Latents) -> tuple[Floats, Pullback]:
        seen, usual_b = self._seen, self._settings.remainder_weight
        outputs, by_latents = self._network(latents)
        remainders = outputs[:, seen:]
        features = np.concatenate([outputs[:, :seen], latents * self._scale], 1)
        # The latent is the last aspect, and its remainder is 0.
        energies, squares = slice(self.aspects), slice(self.aspects, 2 * self.aspects - 1)
        rest = np.ones((len(latents), 4 * self.aspects), np.float32)
        rest[:, energies] = np.square(features) @ self._members.T + self._settings.floor / 2
        rest[:, squares], rest[:, squares.stop] = usual_b * np.square(remainders), 0

        def pullback(gradient: Floats) -> Floats:
            by_rest = 2 * gradient[:, self.features :]
            by_features = by_rest[:, energies] @ self._members * features
            by_features += gradient[:, : self.features]
            by_remainders = usual_b * by_rest[:, squares] * remainders
            by_outputs = np.concatenate([by_features[:, :seen], by_remainders], 1)
            return by_latents(by_outputs) + by_features[:, seen:] * self._scale

        return np.concatenate([features, rest], 1), pullback

    def _as_rows(self, terms: Floats) -> Floats:
        """This map is symmetric, so it can be applied to either side of the dot product."""
        features, ones = self.features, -2 * self.aspects
        swapped = terms[:, ones:], terms[:, features:ones]
        return np.concatenate([-2 * terms[:, :features], *swapped], 1)

    def _weights(self, leanings: Floats) -> tuple[Floats, Pullback]:
        """w and then wb [n, 2 aspects], where b is relative to the usual."""
        spread, aspects = self._settings.weight_spread, self.aspects
        weights = np.exp(spread * leanings[:, :aspects])
        weights /= (weights @ self._shares)[:, None]
        both = np.concatenate([weights, weights * np.exp(_REMAINDER_SPREAD * leanings[:, -1:])], 1)

        def pullback(gradient: Floats) -> Floats:
            by_logs = gradient * both
            by_busy = by_logs[:, aspects:]
            by_weights = by_logs[:, :aspects] + by_busy
            by_weights -= by_weights.sum(1, keepdims=True) * weights * self._shares
            by_b = _REMAINDER_SPREAD * by_busy.sum(1, keepdims=True)
            return np.concatenate([spread * by_weights, by_b], 1)

        return both, pullback


def log_distances(rows: Floats, preferences: Floats) -> tuple[Floats, Pullback]:
    """Masked rows [..., preference] and preferences [n, preference] give [..., n].

    The pullback gives the gradient by the preferences.
    """
    flat = rows.reshape(-1, rows.shape[-1])
    squares = flat @ preferences.T
    squares[squares < _LEAST_SQUARE] = _LEAST_SQUARE

    def pullback(gradient: Floats) -> Floats:
        return (gradient.reshape(squares.shape) / squares * 0.5).T @ flat

    return (np.log(squares) * 0.5).reshape(*rows.shape[:-1], -1), pullback
