"""Searches the subspace that the pictures shown so far span, and renews it with each query.

The answers locate the target among those pictures' features. The estimate is the latent whose
predicted features are nearest to that. Each query adds fresh directions around the estimate.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pbig.search.blas import one_blas_thread
from pbig.search.features import REMEMBERED_ANSWERS
from pbig.search.questions import Observation
from pbig.search.seeds import Stream
from pbig.search.space import Latents
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.search.strategies.ideal_point.subspace.posterior import infer_target
from pbig.search.strategies.ideal_point.subspace.surrogate import Surrogate, frequency_weights
from pbig.search.strategy import Proposal, Refinements, ScoredQuery, Strategy, StrategyInputs, Turn
from pbig.search.tensors import to_tensor

# A query's pictures keep this share of the estimate's frequencies.
_KEPT = 0.75
# How far they differ in frequencies and in seeds, in the prior's deviations, and after how many
# answers that has fallen from the first figure to the second.
_FREQUENCY_REACH, _SEED_REACH, _NARROWING_ANSWERS = (0.7, 0.56), (1.1, 0.9), (0, 15)
_FIRST_BAND = 90  # About how many frequencies the first query varies. Later ones vary more.
_STEPS, _RATE, _MOMENTUM, _FLATTEST = 20, 0.42, 0.6, 0.02
_CARICATURE = 1.3  # The nearest picture alone is bland, so the aim lies beyond the target.
_TYPICALITY = 0.0008  # The cost of a frequency's square, which keeps the noise likely.
_START_WEIGHT, _ALTERNATIVES, _SLIDERS, _SLIDER_DEVIATIONS = 0.7, 4, 3, 2


class SubspaceStrategy(Strategy):
    """Its state is the answers. Each new picture changes the surrogate, so every turn refits."""

    def __init__(self, inputs: StrategyInputs[IdealPointSettings]) -> None:
        self._inputs, self._space = inputs, inputs.space
        self._observations = deque[Observation](maxlen=REMEMBERED_ANSWERS)

    @property
    def nbytes(self) -> int:
        return sum(2 * told.latents.nbytes for told in self._observations) + (32 << 10)

    def observe(self, observations: Sequence[Observation]) -> None:
        self._observations.extend(told for told in observations if told.features is not None)

    @one_blas_thread()
    @torch.inference_mode(False)  # A notebook may have turned gradients off.
    def propose(self, turn: Turn) -> Proposal:
        estimate = self._first() if turn.estimate is None else turn.estimate
        if self._observations:
            surrogate, mean, _ = self._fit()
            estimate = self._latent_for(mean, surrogate, estimate)
        return Proposal(estimate, [ScoredQuery(self._around(estimate, turn))])

    @one_blas_thread()
    @torch.inference_mode(False)
    def refine(self, turn: Turn) -> Refinements:
        """Moves toward the looks that the answers leave most open."""
        assert turn.estimate is not None
        if self._observations:
            surrogate, mean, covariance = self._fit()
            variances, axes = torch.linalg.eigh(covariance)
            moves = (_SLIDER_DEVIATIONS * axes * variances.clamp_min(0).sqrt()).T.flip(0)[:_SLIDERS]
            aims = (aim for move in moves for aim in (mean + move, mean - move))
            ends = np.stack([self._latent_for(aim, surrogate, turn.estimate) for aim in aims])
        else:
            ends = self._space.around(turn.estimate, 2 * _SLIDERS, 1, 0, turn.rng)
        sliders = (ends[::2] - ends[1::2]) / 2
        sliders[:, self._space.noise_dim :] = 0
        return Refinements(ends[:_ALTERNATIVES], sliders)

    def _first(self) -> Latents:
        """A plain picture: its frequencies are as weak as they may be."""
        latents = self._space.sample(1, Stream.INITIALISE.rng(self._inputs.seed))
        latents[:, : self._space.frequencies] *= 0.01
        first: Latents = self._space.project(latents)[0]
        return first

    def _fit(self) -> tuple[Surrogate, Tensor, Tensor]:
        told, start = self._observations, self._inputs.start
        latents = np.concatenate([each.latents for each in told])
        features = np.concatenate([each.features for each in told if each.features is not None])
        surrogate = Surrogate(self._space, to_tensor(latents), to_tensor(features))
        mean = torch.zeros(features.shape[1])
        if start is not None:
            mean = _START_WEIGHT * surrogate.predict(to_tensor(start[None]))[0][0]
        return surrogate, *infer_target(surrogate, told, self._inputs.settings, mean)

    def _latent_for(self, features: Tensor, surrogate: Surrogate, last: Latents) -> Latents:
        """Descends from the last estimate and from the nearest picture, and takes the better."""
        space, aim = self._space, _CARICATURE * features

        def cost(latents: Tensor) -> Tensor:
            predicted, error = surrogate.predict(latents)
            oddity = latents[:, : space.frequencies].square().sum(1)
            return (predicted - aim).square().sum(1) + error + _TYPICALITY * oddity

        nearest = surrogate.latents[(surrogate.features - aim).square().sum(1).argmin()]
        latents, velocity = np.stack([last, nearest.numpy(force=True)]), torch.zeros(2, space.dim)
        flattest = _FLATTEST if space.frequencies else 0
        scales = 1 / (surrogate.metric[: space.noise_dim] + flattest)
        for step in range(_STEPS):
            points = torch.tensor(latents, requires_grad=True)
            (slopes,) = torch.autograd.grad(cost(points).sum(), points)
            velocity *= _MOMENTUM
            pull = _RATE * (1 - step / _STEPS) * scales * slopes[:, : space.noise_dim]
            velocity[:, : space.noise_dim] -= pull
            moved = latents + velocity.numpy(force=True)
            latents = space.project(moved, self._inputs.settings.shortest)
        best: Latents = latents[int(cost(to_tensor(latents)).argmin())]
        return best

    def _around(self, estimate: Latents, turn: Turn) -> Latents:
        """Pictures whose fresh directions cancel, so that the estimate lies amid them."""
        space, answers = self._space, len(self._observations)
        low, reach = space.frequencies, np.zeros(space.noise_dim)
        band = np.exp(-np.arange(low) / (_FIRST_BAND * (1 + answers / 3) ** 0.4))
        band /= np.sqrt(band**2 @ frequency_weights(low).numpy(force=True))
        reach[:low] = np.interp(answers, _NARROWING_ANSWERS, _FREQUENCY_REACH) * band
        reach[low:] = np.interp(answers, _NARROWING_ANSWERS, _SEED_REACH) * space.deviation

        fresh = turn.rng.standard_normal((turn.choices, space.noise_dim))
        fresh = (fresh - fresh.mean(0)) / (1 - 1 / turn.choices) ** 0.5
        latents = space.around(estimate, turn.choices, 0, 3 / (3 + answers), turn.rng)
        latents[:, :low] *= _KEPT
        if turn.estimate is None:  # The first query leans no way.
            latents[:, : low // 4] = 0
        latents[:, : space.noise_dim] += reach * fresh
        return space.project(latents)
