"""The servers that tests share: real processes, talking real gRPC, on a real Redis."""

import json
import shutil
from contextlib import ExitStack

import httpx
import pytest
import torch
from hypothesis import settings

from pbig.models.catalog import BUNDLED
from pbig.models.folder import read_folder
from pbig.models.model import Model
from tests.support.client import Session
from tests.support.processes import Redis, Service

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def faces():
    return Model(read_folder(BUNDLED / "faces"))


@pytest.fixture(scope="session")
def random_resnet(tmp_path_factory):
    """Stands in for the model hub's ResNet-18, so that no test needs a network."""
    from torchvision.models import resnet18

    torch.manual_seed(0)
    torch.save(resnet18().state_dict(), path := tmp_path_factory.mktemp("resnet") / "resnet18.pt")
    return path


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="session")
def redis_server(home):
    with Redis(home / "redis") as server:
        yield server


@pytest.fixture(scope="session")
def generator(home):
    with Service("generator", home) as service:
        yield service.ready()


@pytest.fixture(scope="session")
def reward(home, generator):
    with Service("reward", home, generator_target=generator.target) as service:
        yield service.ready()


@pytest.fixture(scope="session")
def start_orchestrator(home, redis_server, generator, reward):
    """Starts a replica on the shared services. Use the result as a context manager."""
    shared = {
        "redis_url": redis_server.url,
        "generator_target": generator.target,
        "reward_target": reward.target,
    }

    def start(**overrides):
        with ExitStack() as on_failure:
            service = on_failure.enter_context(Service("orchestrator", home, **shared | overrides))
            service.wait_until(lambda: httpx.get(f"{service.url}/healthz").is_success)
            on_failure.pop_all()
        return service

    return start


@pytest.fixture(scope="session")
def orchestrator(start_orchestrator):
    with start_orchestrator() as service:
        yield service


@pytest.fixture
def http(orchestrator):
    with httpx.Client(base_url=orchestrator.url, timeout=60) as client:
        yield client


@pytest.fixture
def session(http):
    return Session(http)


@pytest.fixture
def variant(tmp_path, faces):
    """The bundled folder as another version, which its embedding wasn't learned for."""
    path = shutil.copytree(faces.folder.path, tmp_path / "variant")
    manifest = json.loads((path / "model.json").read_bytes()) | {"description": "Another"}
    (path / "model.json").write_text(json.dumps(manifest))
    return path
