"""Other ways to search, behind the same interface as our strategies. pbig doesn't need them."""

import warnings
from contextlib import suppress

import numpy as np
import torch
from botorch.acquisition.preference import AnalyticExpectedUtilityOfBestOption
from botorch.exceptions import ModelFittingError
from botorch.fit import fit_gpytorch_mll
from botorch.models.pairwise_gp import PairwiseGP, PairwiseLaplaceMarginalLogLikelihood
from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
from botorch.optim import optimize_acqf
from gpytorch.kernels import ScaleKernel

from pbig.search.history import Proposal
from pbig.search.seeds import Stream
from pbig.search.space import rounded


def showing(estimate, pair):
    return Proposal(rounded(estimate), pair, np.zeros((1, 2), np.float32))


class HillClimbing:
    """Shows the best so far beside a neighbour of it, and keeps the winner.

    Until something is chosen, and after "neither", it shows samples of the prior instead.
    """

    def __init__(self, space, seed, sigma=0.5):
        self._seed, self._sigma, self._best, self._lost = seed, sigma, None, True

    def observe(self, observations):
        for observation in observations:
            self._lost = observation.choice == "neither" and not self._lost
            if observation.winner is not None:
                self._best = observation.winner

    def propose(self, space, estimate, choices, turn, critic=None):
        rng = Stream.PROPOSE.rng(self._seed, turn)
        pair = space.project(space.sample(2, rng))
        if self._best is not None:
            pair[0] = self._best
            if not self._lost:
                pair[1] = space.around(self._best, 1, self._sigma, 0.2, rng)[0]
        return showing(pair[0], pair)


class Botorch:
    """PairwiseGP with EUBO, as in BoTorch's tutorial, on the decisive answers.

    Two changes make it a fair peer in many dimensions. The kernel has the dimension-scaled prior,
    without which it learns next to nothing. Its proposals are projected as ours are.
    """

    _WIDTH = 6  # The unit cube spans this many deviations of the prior.
    _REFIT_EVERY = 5  # Decisive answers between fits of the kernel's hyperparameters.

    def __init__(self, space, seed):
        self._space, self._seed, self._points, self._model = space, seed, [], None
        self._kernel = ScaleKernel(get_covar_module_with_dim_scaled_prior(space.dim)).double()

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

    def propose(self, space, estimate, choices, turn, critic=None):
        if self._model is None:
            pair = space.project(space.sample(2, Stream.PROPOSE.rng(self._seed, turn)))
            return showing(pair[0], pair)
        torch.manual_seed(self._seed + turn)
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
            estimate = self._ascend(estimate)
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
