"""The servers that tests share: real processes, talking real gRPC, on a real Redis."""

import json
import shutil
from contextlib import ExitStack
from functools import cache

import httpx
import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from pbig.models.captions.completer import Completer
from pbig.models.captions.completer_file import encode_completer
from pbig.models.catalog import BUNDLED, Catalog
from pbig.models.folder import read_folder
from pbig.models.folder_model import FolderModel
from pbig.runtime.settings import Settings
from pbig.training.dataset import prepare_dataset
from pbig.training.recipe import TrainingRecipe
from pbig.training.run import TrainingRun
from tests.support.client import Session
from tests.support.conditioned import write_blocks, write_text_encoder
from tests.support.processes import Redis, Service, operator

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def faces():
    return FolderModel(read_folder(BUNDLED / "faces"))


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
    with operator(orchestrator.url) as client:
        yield client


@pytest.fixture(scope="module")
def own_redis(tmp_path_factory):
    """For a worker. On the shared Redis, it would take the jobs that other tests have left."""
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def own_http(start_orchestrator, own_redis):
    with start_orchestrator(redis_url=own_redis.url) as service, operator(service.url) as client:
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


@pytest.fixture(scope="session")
def conditioned(tmp_path_factory, worker_id):
    """Gives the folder of a small model that was trained with a kind of condition.

    The first of xdist's workers that needs one trains it for all.
    """
    base = tmp_path_factory.getbasetemp()
    shared = (base if worker_id == "master" else base.parent) / "conditioned"
    shared.mkdir(exist_ok=True)

    def train_in(folder, kind):
        blocks, encoder = write_blocks(folder / "blocks"), write_text_encoder(folder / "encoder")
        dataset, _ = prepare_dataset(blocks, 32, folder, kind, text_encoder=str(encoder))
        recipe = TrainingRecipe(name=kind, steps=102, warmup_steps=100)
        run = TrainingRun(folder / kind, dataset, recipe, torch.device("cpu"))
        run.train(lambda *_: None)
        return run.export("Not measured.")

    @cache
    def train(kind):
        with FileLock(shared / f"{kind}.lock"):
            if not (link := shared / kind).exists():
                link.symlink_to(train_in(tmp_path_factory.mktemp(kind), kind).path)
        return read_folder(link.resolve())

    return train


@pytest.fixture
def offer(home):
    """Offers a model folder on the shared services, which take it with no restart."""
    catalog, names = Catalog(Settings(home=home)), []

    def offer(folder):
        names.append(folder.manifest.name)
        catalog.add(names[-1], folder)
        return names[-1]

    yield offer
    for name in names:
        catalog.retire(name)


@pytest.fixture
def publish_captions(home, conditioned, offer):
    """Gives the model `text` a caption generator, until the test ends."""
    catalog = Catalog(Settings(home=home))
    version = (folder := conditioned("text")).version
    release = catalog.learned_release("caption-generator", version)
    offer(folder)

    def publish(captions):
        id = catalog.write(encode_completer(Completer.of(captions), version))
        release.update(lambda last: last.offering(id))
        return id

    yield publish
    release.update(lambda last: type(last)())
