"""BoTorch's preference learning, behind our strategies' interface. pbig doesn't need it."""

import warnings
from contextlib import suppress

import numpy as np
import torch
from botorch.acquisition.preference import (
    AnalyticExpectedUtilityOfBestOption,
    qExpectedUtilityOfBestOption,
)
from botorch.exceptions import ModelFittingError
from botorch.fit import fit_gpytorch_mll
from botorch.models.pairwise_gp import PairwiseGP, PairwiseLaplaceMarginalLogLikelihood
from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
from botorch.optim import optimize_acqf
from botorch.sampling import SobolQMCNormalSampler
from gpytorch.kernels import ScaleKernel

from pbig.search.registry import register
from pbig.search.strategy import Proposal, ScoredQuery, Strategy, StrategySpec


def showing(estimate, latents):
    return Proposal(estimate, [ScoredQuery(latents)])


class Botorch(Strategy):
    """PairwiseGP with EUBO, as in BoTorch's tutorial, on the decisive answers.

    A choice from a gallery beats each of the others, and a gallery is chosen by qEUBO.

    Two changes make it a fair peer in many dimensions. The kernel has the dimension-scaled prior,
    without which it learns next to nothing. Its proposals are projected as ours are.
    """

    _WIDTH = 6  # The unit cube spans this many deviations of the prior.
    _REFIT_EVERY = 5  # Decisive answers between fits of the kernel's hyperparameters.
    _DRAWS = 128  # Of the posterior, for qEUBO.

    def __init__(self, inputs):
        self._space, self._seed, self._points, self._model = inputs.space, inputs.seed, [], None
        self._comparisons, self._answers = [], 0
        self._kernel = ScaleKernel(
            get_covar_module_with_dim_scaled_prior(inputs.space.dim)
        ).double()

    def observe(self, observations):
        decisive = [o for o in observations if o.winner is not None]
        for observation in decisive:
            first, count = len(self._points), len(observation.latents)
            self._points += list(np.roll(observation.latents, -observation.choice, axis=0))
            self._comparisons += [(first, first + loser) for loser in range(1, count)]
        self._answers += len(decisive)
        if not decisive:
            return
        points = self._to_cube(torch.tensor(np.array(self._points)))
        comparisons = torch.tensor(self._comparisons)
        with warnings.catch_warnings(action="ignore"), suppress(ModelFittingError):
            torch.manual_seed(self._seed + len(points))
            self._model = model = PairwiseGP(points, comparisons, covar_module=self._kernel)
            if self._answers % self._REFIT_EVERY == 0:
                fit_gpytorch_mll(PairwiseLaplaceMarginalLogLikelihood(model.likelihood, model))
        self._model.eval()

    def propose(self, turn):
        space = self._space
        if self._model is None:
            latents = space.project(space.sample(turn.choices, turn.rng))
            return showing(latents[0], latents)
        torch.manual_seed(self._seed + turn.number)
        bounds = torch.tensor([[0.0], [1.0]], dtype=torch.double).expand(2, space.dim)
        with warnings.catch_warnings(action="ignore"):
            points, _ = optimize_acqf(
                self._acquisition(turn.choices),
                bounds,
                q=turn.choices,
                num_restarts=3,
                raw_samples=256,
                options={"maxiter": 50},
                retry_on_optimization_warning=False,
            )
            estimate = self._ascend(turn.estimate)
        latents = ((points - 0.5) * self._WIDTH * space.deviation).float().numpy()
        return showing(estimate, space.project(latents))

    def _acquisition(self, choices):
        if choices == 2:
            return AnalyticExpectedUtilityOfBestOption(self._model)
        sampler = SobolQMCNormalSampler(torch.Size([self._DRAWS]))
        return qExpectedUtilityOfBestOption(self._model, sampler=sampler)

    def _ascend(self, estimate):
        """Climbs the posterior mean within the typical set."""
        for _ in range(4):
            point = torch.tensor(estimate[None], requires_grad=True)
            (slope,) = torch.autograd.grad(self._model.posterior(self._to_cube(point)).mean, point)
            stride = 0.2 * self._space.radius * torch.nn.functional.normalize(slope).numpy()
            estimate = self._space.project(estimate + stride)[0]
        return estimate

    def _to_cube(self, latents):
        return latents.double() / (self._WIDTH * self._space.deviation) + 0.5


BOTORCH = StrategySpec("botorch", Botorch)
register(BOTORCH)
