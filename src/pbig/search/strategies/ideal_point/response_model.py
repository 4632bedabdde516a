"""How this person answers: their band for "equal", their noise, and their lapse rate.

A pair is judged by Thurstone's probit model (1927), with a threshold for ties (Glenn and David,
1960), and a gallery by Luce's choice rule (1959). Each of the three traits has a short list of
possible values, and the answers weigh every combination.
"""

from dataclasses import dataclass, field
from functools import cache

import torch
from torch import Tensor
from torch.special import ndtr

from pbig.search.questions import Answer, Chosen, Neither

# Each value with its prior probability.
_TIES = {0: 0.1, 0.02: 0.2, 0.04: 0.3, 0.08: 0.25, 0.16: 0.1, 0.6: 0.05}
_NOISES = {0.6: 0.3, 1: 0.5, 2: 0.2}
_LAPSE_RATES = {0.05: 0.5, 0.12: 0.3, 0.25: 0.15, 0.5: 0.05}
# People tire and recover, so this share of the prior returns with each answer.
_RETURN = 0.002
# A logistic curve with this slope is close to the normal's.
_LOGISTIC = 1.7


class _Grid:
    def __init__(self, device: torch.device) -> None:
        lists = (_TIES, _NOISES, _LAPSE_RATES)
        self.ties, self.noises, self.lapse_rates = (
            torch.tensor([*x], device=device) for x in lists
        )
        shares = (torch.tensor([*x.values()], device=device) for x in lists)
        self.prior = torch.einsum("t,n,s->tns", *shares)


_grid = cache(_Grid)


@dataclass(frozen=True, eq=False)
class ResponseModel:
    weights: Tensor = field(  # [ties, noises, lapse_rate]
        default_factory=lambda: _grid(torch.get_default_device()).prior
    )

    @property
    def grid(self) -> _Grid:
        return _grid(self.weights.device)

    @property
    def tie(self) -> float:
        return float(self.weights.sum((1, 2)) @ self.grid.ties)

    @property
    def noise(self) -> float:
        """A factor on the noise that the geometry expects."""
        return float(self.weights.sum((0, 2)) @ self.grid.noises)

    @property
    def lapse_rate(self) -> float:
        return float(self.weights.sum((0, 1)) @ self.grid.lapse_rates)

    def weigh(self, meant: Tensor, options: int, weight: float) -> tuple[Tensor, "ResponseModel"]:
        """The answer's probability at each point, and what it says about the person.

        `meant` is from `answer_likelihoods`, at points that are equally likely. An answer of
        weight w is taken to come from this person with probability w, and to be random otherwise.
        """
        heeded = weight * (1 - self.grid.lapse_rates)
        by_kind = meant.mean(2, keepdim=True) * heeded + (1 - heeded) / options
        by_point = (self.weights @ heeded).flatten() @ meant.flatten(0, 1)
        by_point += (self.weights @ (1 - heeded)).sum() / options
        weights = self.weights * by_kind
        return by_point, ResponseModel((weights / weights.sum()).lerp(self.grid.prior, _RETURN))


def answer_likelihoods(margins: Tensor, answer: Answer, noise: float, blur: float) -> Tensor:
    """How likely a person who doesn't lapse is to give this answer: [ties, noises, points].

    `margins` [points, pictures] are distances less the person's threshold for "neither", which is
    soft by `blur`. `noise` is the deviation of their error in a difference of two distances.
    """
    grid = _grid(margins.device)
    ties, noises = grid.ties[:, None, None], noise * grid.noises[:, None]
    nearest, farthest = margins.aminmax(dim=1)
    if isinstance(answer, Neither):
        return _normal(nearest / blur).expand(len(ties), len(noises), -1)
    any_close, spread = _normal(-nearest / blur), farthest - nearest
    if not isinstance(answer, Chosen):
        return any_close * (_normal((ties - spread) / noises) - _normal((-ties - spread) / noises))
    index = answer.index
    if margins.shape[1] == 2:
        return any_close * _normal((margins[:, 1 - index] - margins[:, index] - ties) / noises)
    apart = _normal((spread - ties) / noises) + _normal((-spread - ties) / noises)
    return any_close * apart * choice_probabilities(margins, noises[:, None])[:, index]


def choice_probabilities(margins: Tensor, noise: Tensor) -> Tensor:
    """How likely each picture is to seem the nearest: [..., pictures, points]."""
    return (-_LOGISTIC * margins.T / noise).softmax(-2)


def information(
    lead: Tensor, doubt: Tensor, noise: Tensor, tie: float, lapse_rate: float
) -> Tensor:
    """About how many nats the answer to each pair would give, if it isn't "neither".

    The belief expects one picture to be nearer by `lead`, with the variance `doubt`. The answer
    puts that difference, plus noise, in one of three bins. This is the bins' Fisher information,
    as the share of the variance that it removes.
    """
    total = doubt + noise.square()
    edges = (torch.tensor([[-tie], [tie]]) - lead) / total.sqrt()
    (low, high), (left, right) = _normal(edges), (-edges.square() / 2).exp() / (2 * torch.pi) ** 0.5
    floor = lapse_rate / 4
    fisher = left**2 / (low + floor) + (right - left) ** 2 / (high - low + floor)
    fisher += right**2 / (1 - high + floor)
    return torch.log1p(-fisher * doubt / total) / -2


def _normal(x: Tensor) -> Tensor:
    probabilities: Tensor = ndtr(x)
    return probabilities
