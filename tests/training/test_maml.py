import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from pbig.errors import InvalidInputError
from pbig.evaluation.judges import load_judge
from pbig.evaluation.protocol import PersonSpec
from pbig.search.questions import Observation
from pbig.search.space import SearchSpace
from pbig.search.strategies.paper import ensemble
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategies.paper.warm_start import decode_warm_start, encode_warm_start
from pbig.training.maml import MamlTrainer, adapted_loss
from pbig.training.meta_run import MetaRun
from pbig.training.recipe import MamlRecipe
from pbig.training.simulated_sessions import Gallery

CPU = torch.device("cpu")
SMALL = PbigSettings(members=2, hidden=(16,))


@pytest.fixture
def problem():
    """Two small members in double precision, two support batches and a query batch."""
    rng = np.random.default_rng(0)
    parameters = [p.double().requires_grad_() for p in ensemble.initialise(2, [3, 5, 4], rng)]

    def batch():
        labels = np.array([(1, 0), (0, 1), (0.5, 0.5)])[rng.integers(3, size=(2, 6))]
        return torch.tensor(rng.standard_normal((2, 6, 2, 3))), torch.tensor(labels)

    return parameters, [batch(), batch()], batch()


def meta_gradient(parameters, support, query, second_order):
    loss = adapted_loss(parameters, support, query, 0.7, second_order)
    return torch.cat([g.flatten() for g in torch.autograd.grad(loss, parameters)])


def test_the_adapted_loss_by_hand():
    # r(z) = wz with w = 0. One pair, 1 ≻ -1, has slope -1, so a step of 0.5 gives w = 0.5.
    parameters = [torch.zeros(1, 1, 1, requires_grad=True) for _ in range(2)]
    first_wins = torch.tensor([[[1.0, 0.0]]])
    support = torch.tensor([[[[1.0], [-1.0]]]]), first_wins
    query = torch.tensor([[[[3.0], [1.0]]]]), first_wins
    loss = adapted_loss(parameters, [support], query, 0.5, second_order=True)
    assert loss.item() == pytest.approx(math.log(1 + math.exp(-1)))


def test_the_meta_gradient_matches_finite_differences(problem):
    parameters, support, query = problem
    slopes = []
    for parameter in parameters:
        for value in parameter.data.view(-1):
            losses = []
            for nudge in (1e-6, -2e-6):
                value += nudge
                losses.append(adapted_loss(parameters, support, query, 0.7, False).item())
            value += 1e-6
            slopes.append((losses[0] - losses[1]) / 2e-6)
    np.testing.assert_allclose(meta_gradient(*problem, True), slopes, atol=1e-7)
    assert not np.allclose(meta_gradient(*problem, False), slopes, atol=1e-4)


def test_first_order_is_the_gradient_at_the_adapted_weights(problem):
    parameters, support, query = problem
    adapted = [p.detach().clone().requires_grad_() for p in parameters]
    descent = torch.optim.SGD(adapted, 0.7)
    for batch in support:
        ensemble.batch_loss(adapted, *batch).backward()
        descent.step()
        descent.zero_grad()
    expected = meta_gradient(adapted, [], query, False)
    torch.testing.assert_close(meta_gradient(*problem, False), expected)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_meta_training_learns_which_direction_people_care_about(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    space, rng = SearchSpace(prior="normal", noise_dim=12), np.random.default_rng(0)
    sessions = []
    for sign in (1, -1) * 16:  # Half want the first coordinate high, and half want it low.
        pairs = space.sample(160, rng).reshape(80, 2, -1)
        sessions.append([Observation.of(pair, int((sign * pair[:, 0]).argmax())) for pair in pairs])
    recipe = MamlRecipe(steps=300, batch_size=8, inner_rate=0.3, outer_rate=0.02, jitter=0)
    trainer = MamlTrainer(sessions, space, SMALL, recipe, torch.device(device))
    losses = [trainer.step(step) for step in range(recipe.steps)]
    assert np.mean(losses[-30:]) < 0.5 * np.mean(losses[:10])
    assert trainer.parameters[0].norm(dim=2).argmax(1).tolist() == [0, 0]


def test_sessions_of_neither_alone_are_refused():
    space = SearchSpace(prior="normal", noise_dim=2)
    session = [Observation.of(np.zeros((2, 2), np.float32), "neither")] * 9
    with pytest.raises(InvalidInputError, match="to learn from"):
        MamlTrainer([session], space, SMALL, MamlRecipe(), CPU)


def test_a_simulated_session_never_shows_its_target():
    line = np.arange(5, dtype=np.float32)[:, None]
    exact = PersonSpec(tie=0, neither=100, mistakes=0)
    sessions = Gallery(line, np.abs(line - line.T)).sessions(exact, 50, np.random.default_rng(0))
    for target, session in enumerate(sessions):
        for observation in session:
            shown = observation.latents[:, 0]
            assert len({target, *shown}) == 3
            assert abs(observation.winner[0] - target) == np.abs(shown - target).min()


def test_a_resumed_run_gives_the_same_warm_start(tmp_path, faces):
    recipe = MamlRecipe(person={"judge": "colour"}, galleries=1, session_answers=16, steps=60)

    def stop_late(_, message):
        if message.startswith("step 55"):
            raise KeyboardInterrupt

    def run(folder, report=lambda *_: None):
        return MetaRun(tmp_path / folder, faces, load_judge("colour"), recipe, report)

    with pytest.raises(KeyboardInterrupt):
        run("stopped", stop_late).learn(SMALL, CPU)
    resumed = run("stopped")
    assert resumed.learn(SMALL, CPU) == run("whole").learn(SMALL, CPU)
    assert resumed.resumed_at == 50


def test_a_warm_start_fits_one_model_version():
    parameters = ensemble.initialise(2, [3] * 7, np.random.default_rng(0))
    file = encode_warm_start(parameters, "a" * 32)
    torch.testing.assert_close(decode_warm_start(file), parameters, atol=1e-3, rtol=0)
    with pytest.raises(InvalidInputError, match="another model version"):
        decode_warm_start(replace(file, model_version="b" * 32))
    with pytest.raises(InvalidInputError, match="is no warm start"):
        decode_warm_start(replace(file, file=file.file[:50]))
