"""Two replicas of each service under load, while they and Redis are killed and frozen."""

import time
from contextlib import ExitStack

import pytest

from tests.support.crowd import Crowd
from tests.support.processes import Redis, Service, eventually


class Deployment(ExitStack):
    def __init__(self, home):
        super().__init__()
        self.redis = self.enter_context(Redis(home / "redis"))
        settings = {"redis_url": self.redis.url}
        self.replicas = {}
        for name in ("generator", "reward", "orchestrator"):
            pair = [self.enter_context(Service(name, home, **settings)) for _ in range(2)]
            settings[f"{name}_target"] = f"ipv4:{pair[0].target},{pair[1].target}"
            self.replicas[name] = pair
        for pair in self.replicas.values():
            for service in pair:
                service.ready()

    def crowd(self, **options):
        return Crowd([service.url for service in self.replicas["orchestrator"]], **options)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("faults")) as deployment:
        yield deployment


def calls(service):
    return service.metric("pbig_grpc_seconds_count")


@pytest.mark.parametrize("name", ["generator", "reward", "orchestrator"])
def test_either_replica_can_be_killed_or_frozen(deployment, name):
    first, second = deployment.replicas[name]
    with deployment.crowd() as crowd:
        crowd.goes_on()
        first.kill()
        crowd.goes_on()
        first.start().ready()
        with second.frozen():
            crowd.goes_on()
        crowd.goes_on()


def test_redis_can_be_killed_or_frozen(deployment):
    with deployment.crowd() as crowd:
        crowd.goes_on()
        deployment.redis.kill()
        eventually(lambda: crowd.errors)
        deployment.redis.start()
        crowd.goes_on()
        crowd.errors.clear()
        with deployment.redis.frozen():
            eventually(lambda: crowd.errors)
        crowd.goes_on()


def test_a_rolling_restart_shows_no_error(deployment):
    with deployment.crowd() as crowd:
        for name, pair in deployment.replicas.items():
            for service in pair:
                if name == "orchestrator":  # As a load balancer does during preStop.
                    crowd.urls.remove(service.url)
                crowd.goes_on(1)
                assert service.stop() == 0
                service.start().ready()
                if name == "orchestrator":
                    crowd.urls.append(service.url)
                time.sleep(1.5)  # Callers look for replicas once a second.
        crowd.goes_on()
    assert not crowd.errors


def test_a_replica_that_joins_under_load_gets_traffic(deployment):
    late = deployment.replicas["generator"][1]
    late.stop()
    with deployment.crowd() as crowd:
        crowd.goes_on()
        late.start().ready()
        eventually(lambda: calls(late) >= 10)


def test_a_search_stays_on_the_reward_replica_that_has_it(deployment):
    def steps(state):
        series = f'pbig_reward_steps_total{{state="{state}"}}'
        return sum(service.metric(series) for service in deployment.replicas["reward"])

    rebuilt, cached = steps("rebuilt"), steps("cached")
    with deployment.crowd(studies=["viewed"]) as crowd:  # A shared search refits by design.
        crowd.goes_on(6)
    assert steps("rebuilt") == rebuilt
    assert steps("cached") >= cached + 24
