"""Other ways to search, behind the same interface as our strategies. pbig doesn't need them."""

import runpy
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from botorch.acquisition.preference import AnalyticExpectedUtilityOfBestOption
from botorch.exceptions import ModelFittingError
from botorch.fit import fit_gpytorch_mll
from botorch.models.pairwise_gp import PairwiseGP, PairwiseLaplaceMarginalLogLikelihood
from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
from botorch.optim import optimize_acqf
from gpytorch.kernels import ScaleKernel

from pbig.search.registry import register
from pbig.search.strategy import Proposal, ScoredQuery, Strategy, StrategySpec

HILL_CLIMBING = runpy.run_path(str(Path(__file__).parents[1] / "examples/hill_climbing.py"))["SPEC"]


def showing(estimate, pair):
    return Proposal(estimate, [ScoredQuery(pair)])


class Botorch(Strategy):
    """PairwiseGP with EUBO, as in BoTorch's tutorial, on the decisive answers.

    Two changes make it a fair peer in many dimensions. The kernel has the dimension-scaled prior,
    without which it learns next to nothing. Its proposals are projected as ours are.
    """

    _WIDTH = 6  # The unit cube spans this many deviations of the prior.
    _REFIT_EVERY = 5  # Decisive answers between fits of the kernel's hyperparameters.

    def __init__(self, inputs):
        self._space, self._seed, self._points, self._model = inputs.space, inputs.seed, [], None
        self._kernel = ScaleKernel(
            get_covar_module_with_dim_scaled_prior(inputs.space.dim)
        ).double()

    def observe(self, observations):
        decisive = [o for o in observations if o.winner is not None]
        self._points += [o.latents[i] for o in decisive for i in (o.choice, 1 - o.choice)]
        if not decisive:
            return
        points = self._to_cube(torch.tensor(np.array(self._points)))
        comparisons = torch.arange(len(points)).view(-1, 2)
        with warnings.catch_warnings(action="ignore"), suppress(ModelFittingError):
            torch.manual_seed(self._seed + len(points))
            self._model = model = PairwiseGP(points, comparisons, covar_module=self._kernel)
            if len(comparisons) % self._REFIT_EVERY == 0:
                fit_gpytorch_mll(PairwiseLaplaceMarginalLogLikelihood(model.likelihood, model))
        self._model.eval()

    def propose(self, turn):
        space = self._space
        if self._model is None:
            pair = space.project(space.sample(2, turn.rng))
            return showing(pair[0], pair)
        torch.manual_seed(self._seed + turn.number)
        bounds = torch.tensor([[0.0], [1.0]], dtype=torch.double).expand(2, space.dim)
        with warnings.catch_warnings(action="ignore"):
            pair, _ = optimize_acqf(
                AnalyticExpectedUtilityOfBestOption(self._model),
                bounds,
                q=2,
                num_restarts=3,
                raw_samples=256,
                options={"maxiter": 50},
                retry_on_optimization_warning=False,
            )
            estimate = self._ascend(turn.estimate)
        latents = ((pair - 0.5) * self._WIDTH * space.deviation).float().numpy()
        return showing(estimate, space.project(latents))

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
register(HILL_CLIMBING)
register(BOTORCH)
