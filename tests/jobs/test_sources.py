"""What travels to a worker for an import, and when it is removed."""

import secrets
from contextlib import chdir
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
import torch
from pydantic import TypeAdapter

from pbig.artifacts.store import open_artifacts
from pbig.errors import InvalidInputError, NotFoundError
from pbig.jobs import sources
from pbig.jobs.records import ImportJob, now
from pbig.jobs.store import JobStore
from pbig.models.importing import bundle as bundling
from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options
from pbig.models.importing.sources import locate
from pbig.runtime.settings import Settings
from pbig.store.sqlite import SqliteStore
from tests.support import pipelines
from tests.support.checkpoints import reference

ORDER = sources.Order(name="net", source="a", options={}, stage=False, embedding=None)
NETWORK = """
from torch import nn


class Net(nn.Linear):
    def forward(self, noise):
        return super().forward(noise).tanh().view(-1, 3, 8, 8)
"""


def quietly(*_):
    pass


@pytest.fixture
def artifacts(tmp_path, monkeypatch):
    """On object storage, where a worker has to fetch its own copy."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    Path("a").write_text("weights")
    return open_artifacts(Settings(home=tmp_path, artifacts=f"memory://{secrets.token_hex(4)}"))


def a_checkpoint_among_others():
    generator, discriminator, _ = reference("stylegan2")
    Path("run/late").mkdir(parents=True)
    for name, state in {
        "run/late/g.pt": generator,
        "run/other.pt": {},
        "g.pt": discriminator,
    }.items():
        torch.save(state, name)
    return "run", Options(file="late/g.pt", discriminator=Path("g.pt")), 2


def onnx_with_its_weights_apart():
    import onnx

    network = torch.nn.Sequential(
        torch.nn.Linear(6, 192), torch.nn.Tanh(), torch.nn.Unflatten(1, (3, 8, 8))
    )
    torch.onnx.export(network, (torch.zeros(1, 6),), "net.onnx", dynamo=False)
    onnx.save(onnx.load("net.onnx"), "net.onnx", save_as_external_data=True, location="values")
    return "net.onnx", Options(prior="normal"), 1


def a_class_in_a_package():
    Path("repo/nets").mkdir(parents=True)
    Path("repo/nets/base.py").write_text(NETWORK)
    Path("repo/nets/unused.py").touch()
    Path("repo/nets/small.py").write_text("from nets.base import Net")
    torch.save(torch.nn.Linear(6, 192).state_dict(), "net.pt")
    given = {"prior": "normal", "noise_dim": 6, "argument": ["in_features=6", "out_features=192"]}
    return "net.pt", Options(generator_class="nets.small:Net", code=Path("repo"), **given), 4


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "write", [a_checkpoint_among_others, onnx_with_its_weights_apart, a_class_in_a_package]
)
def test_what_arrives_imports_to_the_same_version(artifacts, tmp_path_factory, write):
    (source, options, count), scratch = write(), lambda: tmp_path_factory.mktemp("scratch")
    packed = bundling.bundle(source, options, scratch())
    id = sources.upload(artifacts, ORDER, packed.files, quietly)
    with chdir(
        sources.download(artifacts, id, sources.read_order(artifacts, id), scratch(), quietly)
    ):
        there = TypeAdapter(Options).validate_python(packed.options)
        folder, _ = import_model("net", packed.source, there, scratch())
    assert len(packed.files) == count
    assert folder.version == import_model("net", source, options, scratch())[0].version


def test_only_the_files_that_a_pipeline_runs_on_are_fetched(artifacts, tmp_path, monkeypatch):
    pipelines.unconditional().save_pretrained("pipe")
    needed = set(locate("pipe", None).names)
    for unused in ("all-in-one.safetensors", "unet/diffusion_pytorch_model.bin", "run.py"):
        Path("pipe", unused).touch()
    found, fetched = locate("pipe", None), set()
    counting = replace(found, fetch=lambda name: fetched.add(name) or found.fetch(name))
    monkeypatch.setattr(bundling, "locate", lambda *_: counting)
    files = bundling.bundle("pipe", Options(), tmp_path).files
    assert fetched == needed == {name.removeprefix("source/pipe/") for name in files}


def test_a_pickle_gets_the_python_files_of_its_code(artifacts, tmp_path):
    for name in ("lib/util.py", "data/big.npy", ".git/hook.py", "env/pyvenv.cfg", "env/lib/x.py"):
        Path("repo", name).parent.mkdir(parents=True, exist_ok=True)
        Path("repo", name).touch()
    packed = bundling.bundle("a", Options(trust=True, code=Path("repo")), tmp_path)
    assert packed.files.keys() == {"source/a", f"{packed.options['code']}/lib/util.py"}


def test_a_source_that_is_not_as_it_was_uploaded_is_refused(artifacts, tmp_path):
    id = sources.upload(artifacts, ORDER, {"a": Path("a")}, quietly)
    order = sources.read_order(artifacts, id)
    artifacts.write(f"sources/{id}/files/a", b"wei")
    with pytest.raises(InvalidInputError, match="a changed"):
        sources.download(artifacts, id, order, tmp_path, quietly)
    trusting = order.model_copy(update={"options": {"trust": True}})
    artifacts.write(f"sources/{id}/source.json", trusting.model_dump_json().encode())
    with pytest.raises(InvalidInputError, match="has changed"):
        sources.read_order(artifacts, id)
    with pytest.raises(NotFoundError, match="PBIG_ARTIFACTS"):
        sources.read_order(artifacts, "0" * 32)


def test_an_interrupted_upload_leaves_nothing(artifacts):
    def interrupt(_, doing):
        if doing.startswith("uploading"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sources.upload(artifacts, ORDER, {"a": Path("a")}, interrupt)
    assert not artifacts.files()


async def test_a_source_is_needed_until_its_job_ends_or_a_day_passes(artifacts, tmp_path):
    def upload(hours):
        order = ORDER.model_copy(update={"created_at": now() - timedelta(hours=hours)})
        return sources.upload(artifacts, order, {"a": Path("a")}, quietly)

    jobs = JobStore(store := SqliteStore.open(tmp_path / "store.sqlite3"))
    _under_way, cancelled, abandoned, long_queued = map(upload, (1, 2, 25, 26))
    await jobs.submit(ImportJob(source=long_queued))
    await jobs.cancel((await jobs.submit(ImportJob(source=cancelled))).id)
    assert set(await sources.unneeded(artifacts, jobs)) == {cancelled, abandoned}
    await store.close()
