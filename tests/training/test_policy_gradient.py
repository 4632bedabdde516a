from itertools import product

import pytest
import torch
from torch import nn

from pbig.training.policy_gradient import Episodes, LearnedReward, PolicyGradient, surrogate

END, WORDS, STEPS = 0, 3, 2
# Every episode: the end at once, or a word and then any second action.
EPISODES = [(END,), *product(range(1, WORDS), range(WORDS))]
REWARD = dict(zip(EPISODES, [0.3, 1.0, -0.5, 0.2, 0.0, 2.0, 0.7], strict=True))


def log_probabilities(logits, episode):
    """The policy sees the last action, and the end stands in for it at the start."""
    steps = [logits[last].log_softmax(0)[a] for last, a in zip((END, *episode), episode)]  # noqa: B905
    return torch.stack(steps + [torch.tensor(-torch.inf)] * (STEPS - len(steps)))


def probability(logits, episode):
    return log_probabilities(logits, episode)[: len(episode)].sum().exp()


def action_values(logits, episode):
    """The exact Q after each of its steps."""
    alike = [other for other in EPISODES if other[0] == episode[0]]
    odds = torch.stack([probability(logits, other) for other in alike]).detach()
    first = float(odds @ odds.new_tensor([REWARD[other] for other in alike]) / odds.sum())
    return [first, REWARD[episode]]


@pytest.mark.parametrize("batch", [1, 2, 3])
@pytest.mark.parametrize("values", [action_values, lambda _, episode: [REWARD[episode]]])
def test_the_estimates_mean_over_every_batch_is_the_exact_gradient(batch, values):
    seeded = torch.Generator().manual_seed(0)
    logits = torch.randn(WORDS, WORDS, dtype=torch.float64, generator=seeded).requires_grad_()
    expected_reward = sum(probability(logits, e) * REWARD[e] for e in EPISODES)
    (exact,) = torch.autograd.grad(expected_reward, logits)

    chance = {e: probability(logits, e).item() for e in EPISODES}
    steps = {e: log_probabilities(logits, e) for e in EPISODES}
    worth, total = {e: values(logits, e) for e in EPISODES}, 0
    for sampled in product(EPISODES, repeat=batch):
        episodes = Episodes(
            torch.stack([steps[e] for e in sampled]),
            logits.new_tensor([worth[e] for e in sampled]),
            torch.tensor([[step < len(e) for step in range(STEPS)] for e in sampled]),
        )
        total += logits.new_tensor([chance[e] for e in sampled]).prod() * surrogate(episodes)
    (estimated,) = torch.autograd.grad(total, logits)
    assert exact.abs().max() > 0.05
    torch.testing.assert_close(estimated, exact, rtol=0, atol=1e-10)


def test_the_baseline_takes_out_a_reward_that_every_episode_gets():
    logits = torch.zeros(4, 2, requires_grad=True)
    episodes = Episodes(logits.log_softmax(1), torch.full((4, 1), 9.0), torch.ones(4, 2) > 0)
    assert not torch.autograd.grad(surrogate(episodes), logits)[0].any()


def test_it_learns_the_best_arm_of_a_noisy_bandit():
    torch.manual_seed(0)
    policy, chances = nn.Embedding(1, 4), torch.tensor([0.2, 0.5, 0.7, 0.4])
    trainer = PolicyGradient(policy, 0.1)
    for _ in range(150):
        arms = torch.distributions.Categorical(logits=policy.weight[0])
        pulled = arms.sample((64, 1))
        trainer.step(Episodes(arms.log_prob(pulled), chances[pulled].bernoulli(), pulled >= 0))
    assert policy.weight[0].softmax(0)[2] > 0.95


def test_a_learned_reward_comes_to_the_share_of_real_episodes_among_those_alike():
    torch.manual_seed(0)
    reward = LearnedReward(nn.Sequential(nn.Embedding(2, 1), nn.Flatten(0)), 0.05)
    for _ in range(300):
        reward.step(torch.tensor([0, 0, 0, 1]), torch.tensor([0, 1]))
    assert reward(torch.tensor([0, 1])).tolist() == pytest.approx([3 / 5, 1 / 3], abs=0.01)
