"""SeqGAN against exact sums over every sentence of a tiny vocabulary, and on a toy language."""

from itertools import product

import numpy as np
import pytest
import torch

from pbig.models.captions.network import END, CaptionNetwork
from pbig.training.captions.seqgan import (
    Generator,
    MaximumLikelihood,
    SeqGan,
    action_values,
    episodes,
    taken,
)
from pbig.training.policy_gradient import surrogate

TOKENS, LENGTH = 3, 3
EVERY = torch.tensor(
    [
        (*words, *[END] * (LENGTH - length))
        for length in range(LENGTH + 1)
        for words in product(range(1, TOKENS), repeat=length)
    ]
)


@pytest.fixture
def generator():
    torch.manual_seed(0)
    generator = Generator(TOKENS, width=4).eval()
    generator.output.weight.data *= 4  # So that what came before matters.
    return generator


def reward(sentences):
    """An arbitrary one for each sentence."""
    table = torch.rand((TOKENS,) * LENGTH, generator=torch.Generator().manual_seed(1))
    return table[tuple(sentences.T)]


def probabilities(generator):
    return generator.log_probabilities(EVERY).sum(1).exp()


def test_sentences_are_sampled_by_their_probabilities(generator):
    exact = probabilities(generator).detach()
    shares = (generator.sample(40_000, LENGTH)[:, None] == EVERY).all(2).float().mean(0)
    assert float(exact.sum()) == pytest.approx(1)
    torch.testing.assert_close(shares, exact, atol=0.01, rtol=0)


def test_the_rollouts_value_is_the_exact_expected_reward(generator):
    chances, rewards = probabilities(generator).detach(), reward(EVERY)
    values = action_values(generator, reward, EVERY, rollouts=5000)
    for row, place in taken(EVERY).nonzero().tolist():
        endings = (EVERY[:, : place + 1] == EVERY[row, : place + 1]).all(1)
        exact = (chances * rewards)[endings].sum() / chances[endings].sum()
        tolerance = 1e-6 if endings.sum() == 1 else 0.015  # A finished sentence needs no rollout.
        assert float(values[row, place]) == pytest.approx(float(exact), abs=tolerance)


def test_the_policy_gradient_is_the_exact_gradient_of_the_expected_reward(generator):
    def gradient(scalar):
        return torch.cat(
            [g.flatten() for g in torch.autograd.grad(scalar, [*generator.parameters()])]
        )

    exact = gradient(probabilities(generator) @ reward(EVERY))
    sampled = episodes(generator, reward, generator.sample(100_000, LENGTH), rollouts=1)
    assert (gradient(surrogate(sampled)) - exact).norm() < 0.04 * exact.norm()


def test_numpy_runs_the_generator_as_torch_does(generator):
    network = CaptionNetwork([], {k: v.numpy() for k, v in generator.state_dict().items()})
    sentence, hidden, found = [2, 1, 2], None, []
    for before, token in zip([END, *sentence], sentence, strict=False):
        found.append(network.probabilities(hidden := network.step(before, hidden))[token])
    expected = generator.log_probabilities(torch.tensor([sentence]))[0].exp().detach()
    np.testing.assert_allclose(found, expected, rtol=1e-5)


# The toy language has two sentences. Their second words follow from their first.
LANGUAGE = torch.tensor([[1, 2, END], [3, 4, END]])


def shares_of_the_language(generator):
    return generator.eval().log_probabilities(LANGUAGE).sum(1).exp().tolist()


def test_maximum_likelihood_learns_a_toy_language():
    torch.manual_seed(0)
    trainer = MaximumLikelihood(generator := Generator(5, width=16, dropout=0), 0.03)
    for _ in range(80):
        trainer.step(LANGUAGE[[0, 0, 0, 1]])
    assert shares_of_the_language(generator) == pytest.approx([0.75, 0.25], abs=0.03)


def test_seqgan_learns_a_toy_language_from_its_discriminator_alone():
    torch.manual_seed(0)
    trainer = SeqGan(generator := Generator(5, width=16), 0.01, rollouts=4)
    assert sum(shares_of_the_language(generator)) < 0.05
    for _ in range(120):
        trainer.step(LANGUAGE.repeat(16, 1))
    assert sum(shares_of_the_language(generator)) > 0.8
