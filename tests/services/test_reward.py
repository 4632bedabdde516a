"""The reward service, over real gRPC."""

import secrets

import grpc
import numpy as np
import pytest

from pbig.models.catalog import Catalog
from pbig.rpc import codec
from pbig.rpc.clients import RewardClient, Step
from pbig.rpc.tls import TlsSettings
from pbig.search.history import Observation
from pbig.search.ideal_point import strategy as ideal_point
from pbig.search.pbig import PbigStrategy
from pbig.search.settings import PbigSettings, parse_settings
from pbig.search.space import SearchSpace
from pbig.v1 import reward_pb2, reward_pb2_grpc
from pbig_reward.cache import StrategyCache
from pbig_reward.service import RewardService
from pbig_reward.settings import RewardSettings

SPACE = SearchSpace(prior="uniform", noise_dim=20)
HISTORY = [Observation(SPACE.sample(2, np.random.default_rng(i)), i % 2) for i in range(3)]


@pytest.fixture
def search():
    return reward_pb2.Search(id=secrets.token_hex(), strategy="pbig", seed=3)


@pytest.fixture
async def step(reward, search):
    """Takes a step, and returns its proposal and where the service's state came from."""
    client = RewardClient(reward.target, TlsSettings())
    states = ("new", "cached", "repeated", "rebuilt")

    def counts():
        return np.array([reward.metric(f'pbig_reward_steps_total{{state="{s}"}}') for s in states])

    async def step(history):
        before = counts()
        proposal = await client.propose(Step(search, SPACE, history, None, 2, len(history)))
        return proposal, states[(counts() - before).argmax()]

    yield step
    await client.replicas.close()


async def test_steps_use_the_cache_and_match_the_library(step):
    local = PbigStrategy(PbigSettings(), SPACE, 3)
    assert (await step([]))[1] == "new"
    for count in (1, 2, 3):
        proposal, state = await step(HISTORY[:count])
        local.observe(HISTORY[count - 1 : count])
        assert state == "cached"
    expected = local.propose(SPACE, None, 2, 3)
    np.testing.assert_allclose(proposal.rewards, expected.rewards, atol=1e-4)


async def test_a_miss_is_rebuilt_and_a_repeat_learns_nothing_more(step):
    (first, first_state), (second, second_state) = await step(HISTORY), await step(HISTORY)
    assert (first_state, second_state) == ("rebuilt", "repeated")
    np.testing.assert_array_equal(first.rewards, second.rewards)


async def test_an_undone_answer_leaves_no_trace(step):
    await step(HISTORY)
    other = [*HISTORY[:2], Observation(HISTORY[2].latents, 1)]
    proposal, _ = await step(other)
    fresh = PbigStrategy(PbigSettings(), SPACE, 3)
    fresh.observe(other)
    np.testing.assert_allclose(
        proposal.rewards, fresh.propose(SPACE, None, 2, 3).rewards, atol=1e-4
    )


def observed(latents=HISTORY[0].latents, **fields):
    return {"observations": [{"latents": codec.encode_tensor(latents), **fields}]}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (observed(np.full((2, 20), np.nan), index=0), "no NaN"),
        (observed(np.zeros((2, 21)), index=0), "shape [n, 20]"),
        (observed(index=2), "index below 2"),
        (observed(), "needs a verdict"),
        (observed(index=0, weight=float("nan")), "weight"),
        ({"estimate": codec.encode_tensor(np.full((1, 20), np.inf))}, "estimate"),
        ({"refine": True}, "refinements need"),
        ({"choices": 10}, "choices"),
        ({"space": {"prior": "PRIOR_NORMAL", "noise_dim": 10**9}}, "at most 4096"),
        ({"search": {"strategy": "guess"}}, "unknown strategy"),
        ({"search": {"strategy": "pbig", "settings": '{"members": 999}'}}, "members"),
    ],
)
def test_a_bad_request_names_its_fault(reward, search, fields, cause):
    good = {"search": search, "space": codec.encode_space(SPACE), "choices": 2}
    with grpc.insecure_channel(reward.target) as channel:
        stub = reward_pb2_grpc.RewardServiceStub(channel)
        error = stub.Step.future(reward_pb2.StepRequest(**good | fields)).exception()
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert cause in error.details()


def test_the_cache_drops_the_oldest_to_stay_within_its_size():
    strategy = PbigStrategy(PbigSettings(hidden=(4,)), SPACE, 0)
    cache = StrategyCache(2 * strategy.nbytes, 60)
    for key in (b"a", b"b", b"c"):
        cache.put(key, strategy)
    assert [cache.take(key) is not None for key in (b"a", b"b", b"c", b"c")] == [0, 1, 1, 0]


async def test_a_replica_is_ready_only_once_it_has_fitted_its_models_priors(tmp_path, faces):
    service, fitted = RewardService(RewardSettings(home=tmp_path), None), ideal_point._prior.cache
    fitted.clear()
    await service.warm_up()
    before, version = set(fitted), faces.folder.version
    search = reward_pb2.Search(
        model_version=version,
        strategy="ideal-point",
        settings=parse_settings("ideal-point").model_dump_json(),
        embedding=Catalog(tmp_path).shipped("embedding", version),
    )
    request = reward_pb2.StepRequest(
        search=search, space=codec.encode_space(faces.space), choices=2
    )
    await service.Step(request, None)
    assert set(fitted) == before
