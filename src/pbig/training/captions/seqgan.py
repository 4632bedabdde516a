"""SeqGAN (Yu et al., 2017): a generator of sentences, whose reward is a discriminator's belief.

A batch of sentences is [n, length] tokens, and END fills each from its end on.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pbig.models.captions.network import END
from pbig.training.policy_gradient import Episodes, LearnedReward, PolicyGradient

_ROLLOUTS_AT_ONCE = 4096  # It bounds their memory.

Reward = Callable[[Tensor], Tensor]  # For each finished sentence of a batch


class Generator(nn.Module):
    """The policy G(y_t | y_1 … y_t-1). `CaptionNetwork` runs its weights."""

    def __init__(self, tokens: int, width: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(tokens, width), nn.Dropout(dropout)
        self.gru, self.output = nn.GRU(width, width, batch_first=True), nn.Linear(width, tokens)

    def states(self, sentences: Tensor) -> Tensor:
        """[n, length, width]: the hidden state from which each token is chosen."""
        before = F.pad(sentences[:, :-1], (1, 0), value=END)
        states: Tensor = self.gru(self.dropout(self.embedding(before)))[0]
        return states

    def log_probabilities(self, sentences: Tensor) -> Tensor:
        """[n, length]: of each token up to the first END, and then 0."""
        chosen = taken(sentences)
        logits = self.output(self.dropout(self.states(sentences)[chosen]))
        losses = F.cross_entropy(logits, sentences[chosen], reduction="none")
        return torch.zeros(sentences.shape, dtype=losses.dtype).masked_scatter(chosen, -losses)

    def sample(self, count: int, length: int) -> Tensor:
        nothing, hidden = torch.zeros(count, length, dtype=torch.long), self.output.weight
        return self.finish(nothing, nothing[:, 0], hidden.new_zeros(count, hidden.shape[1]))

    @torch.no_grad()
    def finish(self, sentences: Tensor, kept: Tensor, hidden: Tensor) -> Tensor:
        """Keeps each sentence's first `kept` tokens, and samples the rest.

        `hidden` [n, width] is the state from which the last kept token was chosen.
        """
        length, hidden = sentences.shape[1], hidden.clone()
        tokens = F.pad(sentences.where(torch.arange(length) < kept[:, None], END), (1, 0))
        for place in range(length):
            going = (kept <= place) & ((tokens[:, place] != END) | (place == 0))
            if going.any():
                last = self.embedding(tokens[going, place : place + 1])
                hidden[going] = state = self.gru(last, hidden[going][None])[1][0]
                # By the inverse of the distribution function: `multinomial` is far slower.
                below = self.output(state).softmax(1).cumsum(1)
                drawn = torch.searchsorted(below, torch.rand_like(below[:, -1:]) * below[:, -1:])
                tokens[going, place + 1] = drawn[:, 0]
        return tokens[:, 1:]


class Discriminator(nn.Module):
    """Convolutions over runs of up to three tokens, and each one's maximum (Kim, 2014)."""

    def __init__(self, tokens: int, width: int = 32) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, width)
        self.filters = nn.ModuleList(nn.Conv1d(width, width, run) for run in (1, 2, 3))
        self.output = nn.Sequential(nn.ReLU(), nn.Dropout(0.25), nn.Linear(3 * width, 1))

    def forward(self, sentences: Tensor) -> Tensor:
        words = self.embedding(F.pad(sentences, (1, 1), value=END)).transpose(1, 2)
        logits: Tensor = self.output(torch.cat([each(words).amax(2) for each in self.filters], 1))
        return logits[:, 0]


def taken(sentences: Tensor) -> Tensor:
    """Which tokens the generator chose: those up to the first END."""
    return F.pad(sentences[:, :-1] != END, (1, 0), value=True)


@torch.no_grad()
def action_values(generator: Generator, reward: Reward, sentences: Tensor, rollouts: int) -> Tensor:
    """Q(y_1 … y_t-1, y_t) [n, length], by Monte Carlo search.

    A finished sentence has its reward. An unfinished one has the mean over `rollouts` endings.
    """
    values = reward(sentences)[:, None].repeat(1, sentences.shape[1])
    rows, places = (sentences[:, :-1] != END).nonzero(as_tuple=True)
    begun = sentences[rows], places + 1, generator.states(sentences)[rows, places]
    repeated = (each.repeat_interleave(rollouts, 0).split(_ROLLOUTS_AT_ONCE) for each in begun)
    rewards = [reward(generator.finish(*batch)) for batch in zip(*repeated, strict=True)]
    values[rows, places] = torch.cat(rewards).view(-1, rollouts).mean(1)
    return values


def episodes(generator: Generator, reward: Reward, sentences: Tensor, rollouts: int) -> Episodes:
    """Sentences that the generator has sampled, as the policy gradient takes them."""
    values = action_values(generator, reward, sentences, rollouts)
    return Episodes(generator.log_probabilities(sentences), values, taken(sentences))


class MaximumLikelihood:
    def __init__(self, generator: Generator, rate: float) -> None:
        self.generator = generator
        self.optimizer = torch.optim.AdamW(generator.parameters(), rate, weight_decay=0.1)

    def step(self, real: Tensor) -> None:
        self.optimizer.zero_grad()
        torch.autograd.backward(-self.generator.train().log_probabilities(real).sum(1).mean())
        self.optimizer.step()


class SeqGan:
    """Unlike in the paper, the rollouts follow the generator itself, and not a lagging copy."""

    def __init__(self, generator: Generator, rate: float, rollouts: int) -> None:
        self.generator, self._rollouts = generator.eval(), rollouts
        self.policy = PolicyGradient(generator, rate)
        self.reward = LearnedReward(Discriminator(generator.output.out_features), 3e-3)

    def step_discriminator(self, real: Tensor) -> None:
        self.reward.step(real, self.generator.sample(*real.shape))

    def step(self, real: Tensor) -> None:
        sentences = self.generator.sample(*real.shape)
        self.policy.step(episodes(self.generator, self.reward, sentences, self._rollouts))
        self.step_discriminator(real)
