"""The reward service, over real gRPC."""

import asyncio
import secrets
from copy import copy

import grpc
import numpy as np
import pytest

from pbig.models.catalog import Catalog
from pbig.rpc import codec
from pbig.rpc.clients import GeneratorClient, RewardClient, Step
from pbig.rpc.tls import TlsSettings
from pbig.search.questions import Observation
from pbig.search.search import QUICK_UNDOS, Search
from pbig.search.space import SearchSpace
from pbig.search.strategies.ideal_point import strategy as ideal_point
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.search.strategies.paper.strategy import PbigStrategy
from pbig.v1 import reward_pb2, reward_pb2_grpc
from pbig_reward.cache import SearchCache
from pbig_reward.remote_model import RemoteModel
from pbig_reward.service import RewardService
from pbig_reward.settings import RewardSettings
from tests.support.strategies import turn

SPACE = SearchSpace(prior="uniform", noise_dim=20)
HAIR = {"name": "hair", "boxes": [{"x1": 1, "y1": 0.4}]}
RNG = np.random.default_rng(0)
HISTORY = [Observation.of(SPACE.sample(2, np.random.default_rng(i)), i % 2) for i in range(3)]


@pytest.fixture
def search():
    return reward_pb2.Search(id=secrets.token_hex(), strategy="pbig", seed=3, choices=2)


@pytest.fixture
async def step(reward, search):
    """Takes a step, and returns its proposal and where the service's state came from."""
    client = RewardClient(reward.target, TlsSettings())
    states = ("new", "cached", "repeated", "rebuilt")

    def counts():
        return np.array([reward.metric(f'pbig_reward_steps_total{{state="{s}"}}') for s in states])

    async def step(history):
        before = counts()
        proposal = await client.propose(Step(search, SPACE, history, None, len(history)))
        return proposal, states[(counts() - before).argmax()]

    yield step
    await client.replicas.close()


def scores(proposal):
    return [query.score for query in proposal.queries]


async def test_steps_use_the_cache_and_match_the_library(step):
    local = PbigStrategy(PbigSettings(), SPACE, 3)
    assert (await step([]))[1] == "new"
    for count in (1, 2, 3):
        proposal, state = await step(HISTORY[:count])
        local.observe(HISTORY[count - 1 : count])
        assert state == "cached"
    expected = local.propose(turn(3, seed=3))
    assert scores(proposal) == pytest.approx(scores(expected), abs=1e-4)


async def test_a_history_has_one_key_however_much_of_it_a_client_has_seen(step, search, reward):
    """Orchestrators take a session in turns, each with its own copy of the answers."""
    other, copies = RewardClient(reward.target, TlsSettings()), list(map(copy, HISTORY))
    await step(HISTORY[:1])
    await other.propose(Step(search, SPACE, copies[:2], None, 2))
    await other.replicas.close()
    assert (await step(HISTORY))[1] == "cached"
    search.seed += 1  # The same answers, in another search.
    assert (await step(HISTORY))[1] == "rebuilt"


async def test_a_miss_is_rebuilt_and_a_repeat_learns_nothing_more(step):
    (first, first_state), (second, second_state) = await step(HISTORY), await step(HISTORY)
    assert (first_state, second_state) == ("rebuilt", "repeated")
    assert scores(first) == scores(second)


async def test_an_undone_answer_leaves_no_trace(step):
    await step(HISTORY)
    other = [*HISTORY[:2], Observation.of(HISTORY[2].latents, 1)]
    proposal, _ = await step(other)
    fresh = PbigStrategy(PbigSettings(), SPACE, 3)
    fresh.observe(other)
    assert scores(proposal) == pytest.approx(scores(fresh.propose(turn(3, seed=3))), abs=1e-4)


async def test_undos_go_back_to_the_very_state_before_each_answer(step, search):
    search.strategy, rng = "ideal-point", np.random.default_rng(0)
    history = [Observation.of(SPACE.sample(2, rng), 0) for _ in range(QUICK_UNDOS + 2)]
    shown = [scores((await step(history[:count]))[0]) for count in range(len(history) + 1)]
    for count in range(len(history) - 1, 1, -1):
        proposal, state = await step(history[:count])
        assert (state, scores(proposal)) == ("repeated", shown[count])
    # Another answer in place of an undone one leaves that state as it was.
    assert (await step([*history[:2], Observation.of(history[2].latents, 1)]))[1] == "cached"
    assert scores((await step(history[:2]))[0]) == shown[2]
    proposal, state = await step(history[:1])
    assert (state, scores(proposal)) == ("rebuilt", shown[1])


def observed(latents=HISTORY[0].latents, **fields):
    usual = {"question": {"closest": {}}, "answer": {"chosen": 0}}
    return {"observations": [{"latents": codec.encode_tensor(latents)} | usual | fields]}


def searching(**fields):
    return {"search": {"strategy": "pbig", "choices": 2} | fields}


@pytest.mark.parametrize(
    ("method", "fields", "cause"),
    [
        ("Propose", observed(np.full((2, 20), np.nan)), "no NaN"),
        ("Propose", observed(np.zeros((2, 21))), "shape [n, 20]"),
        ("Propose", observed(answer={"chosen": 2}), "out of range"),
        ("Propose", observed(answer=None), "needs an answer"),
        ("Propose", observed(question=None), "needs a question"),
        ("Propose", observed(question={"adjustment": {}}, answer={"equal": {}}), "not 'equal'"),
        ("Propose", observed(answer={"unsure": {}}), "not 'unsure'"),
        ("Propose", observed(question={"part": {"name": "hair"}}), "part: boxes"),
        ("Propose", observed(question={"part": HAIR}), "takes no answers about a part"),
        ("Propose", observed(weight=float("nan")), "weight"),
        ("Propose", {"estimate": codec.encode_tensor(np.full((1, 20), np.inf))}, "estimate"),
        ("Refine", {}, "refinements need"),
        ("Refine", {"estimate": codec.encode_tensor(np.ones((1, 20)))}, "refinements need"),
        ("Propose", searching(choices=10), "choices"),
        ("Propose", {"space": {"prior": "PRIOR_NORMAL", "noise_dim": 10**9}}, "at most 4096"),
        ("Propose", searching(strategy="guess"), "unknown strategy"),
        ("Propose", searching(settings='{"members": 999}'), "members"),
        ("Propose", searching(settings="[1]"), "JSON object"),
    ],
)
def test_a_bad_request_names_its_fault(reward, search, method, fields, cause):
    good = {"search": search, "space": codec.encode_space(SPACE)}
    with grpc.insecure_channel(reward.target) as channel:
        call = getattr(reward_pb2_grpc.RewardServiceStub(channel), method)
        error = call.future(reward_pb2.StepRequest(**good | fields)).exception()
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert cause in error.details()


def test_the_cache_drops_the_oldest_to_stay_within_its_size(faces):
    search = Search(faces, strategy="pbig", settings={"hidden": [4]})
    cache = SearchCache(3 * search.nbytes, 60)  # A quarter of it is for snapshots.
    for key in (b"a", b"b", b"c"):
        cache.put(key, search)
    assert [cache.take("", key) is not None for key in (b"a", b"b", b"c", b"c")] == [0, 1, 1, 0]


async def test_a_replica_is_ready_only_once_it_has_fitted_its_models_priors(tmp_path, faces):
    settings, fitted = RewardSettings(home=tmp_path), ideal_point._prior.cache
    service = RewardService(settings, None)
    fitted.clear()
    await service.warm_up()
    before = set(fitted)
    search = reward_pb2.Search(
        model_version=faces.version,
        strategy="ideal-point",
        artifact=Catalog(settings).current_id("embedding", faces.version),
        choices=2,
    )
    request = reward_pb2.StepRequest(search=search, space=codec.encode_space(faces.space))
    await service.Propose(request, None)
    assert set(fitted) == before


async def test_a_remote_model_draws_and_criticises_as_the_local_one(generator, faces):
    client, latents = GeneratorClient(generator.target, TlsSettings()), faces.space.sample(2, RNG)
    remote = RemoteModel(client, asyncio.get_running_loop(), faces.version, faces.space, True)
    pixels, slopes = [await asyncio.to_thread(f, latents) for f in (remote.generate, remote.critic)]
    await client.replicas.close()
    np.testing.assert_allclose(pixels.astype(int), faces.generate(latents), atol=1)
    np.testing.assert_allclose(slopes, faces.critic(latents), atol=1e-3)
