"""Measuring a model, planning its batches, and refusing one that is too large."""

import hashlib
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from pbig.errors import FaultError
from pbig.models import folder as folders
from pbig.models.catalog import Catalog
from pbig.models.folder import GENERATOR, SHEET, read_folder
from pbig.models.folder_model import FolderModel
from pbig.models.importing import checks
from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options
from pbig.models.memory.footprint import Batches, footprint_in
from pbig.models.memory.measuring import count, measure_apart, try_out
from pbig.models.memory.meters import process_peak
from pbig.models.memory.plan import Limits, TooLargeError, plan_for
from pbig.runtime.compute import CPU
from pbig.runtime.memory import GIB, MIB, container_limit
from pbig.runtime.settings import Settings
from tests.support import large_models, pipelines

WIDE = (8,) * 7 + (512, 512)  # At 1024 px, where one feature map then takes 2 GiB.


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    monkeypatch.setenv("PBIG_DEVICE", "cpu")
    return Catalog(Settings(home=tmp_path / "home"))


@pytest.mark.parametrize(
    ("membership", "limits", "expected"),
    [
        ("0::/", {"memory.max": 300}, 300),
        ("0::/pod/box", {"pod/box/memory.max": "max", "pod/memory.max": 200}, 200),
        ("5:cpu:/x\n4:memory:/docker/1", {"memory/memory.limit_in_bytes": 100}, 100),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, None),
    ],
)
def test_the_limit_is_the_containers(tmp_path, membership, limits, expected):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert container_limit(tmp_path) == expected


def test_the_bundled_model_comes_measured_and_fits_a_small_container(faces):
    shipped, now = footprint_in(faces.folder, "cpu"), count(faces.folder)
    assert (shipped.weights, shipped.picture) == pytest.approx((now.weights, now.picture), rel=0.1)
    assert plan_for(faces.folder, shipped, Limits(768 * MIB)).folder.has_discriminator


def test_the_plan_covers_what_the_process_really_takes(tmp_path):
    folder = large_models.stylegan2(tmp_path / "net", (8,) * 7 + (32,), (8,) * 8)
    plan = plan_for(folder, count(folder), Limits(3 * GIB))
    model, latents = FolderModel(folder, CPU, plan.batches), np.ones((2, 8), np.float32)
    for output, work in (
        ("pixels", lambda: model.generate(latents)),
        ("gradients", lambda: model.discriminate(latents[:1], with_gradient=True)),
    ):
        planned = plan.working(output, 2)[0]
        assert planned / 3 < process_peak(work) < planned + 100 * MIB


def test_a_stylegan2_at_1024_px_fits_3_gib_without_its_discriminator(tmp_path):
    channels = (512,) * 5 + (256, 128, 64, 32)
    small = large_models.stylegan2(tmp_path / "net", (8, 8), (8, 8))
    built = small.manifest.architecture.model_copy(
        update={"generator_channels": channels, "discriminator_channels": channels}
    )
    manifest = small.manifest.model_copy(update={"architecture": built, "image_size": 1024})
    footprint = count(folder := folders.ModelFolder(small.path, manifest, small.version))
    tight, ample = (plan_for(folder, footprint, Limits(n * GIB)) for n in (3, 8))
    assert (tight.folder.has_discriminator, tight.batches) == (False, Batches(1, 1, 0))
    assert (ample.folder.has_discriminator, ample.batches) == (True, Batches(1, 1, 1))
    assert plan_for(folder, footprint, Limits(8 * GIB, 24 * GIB)).resident[0] == 0
    with pytest.raises(TooLargeError, match="PBIG_GPU_MEGABYTES"):
        plan_for(folder, footprint, Limits(8 * GIB, 2 * GIB))


def test_a_model_that_is_too_large_is_refused_on_every_path(catalog, tmp_path, monkeypatch):
    folder = large_models.stylegan2(tmp_path / "wide", WIDE)
    monkeypatch.setenv("PBIG_GENERATOR_MEGABYTES", "64000")
    catalog.add("staged", folder, stage=True)
    monkeypatch.setenv("PBIG_GENERATOR_MEGABYTES", "3072")
    for attempt in (
        lambda: import_model("wide", str(folder.path), Options(), tmp_path),
        lambda: catalog.add("wide", folder),
        lambda: catalog.promote("staged"),
    ):
        with pytest.raises(TooLargeError, match=r"GiB of memory to draw a picture.* with 3\.0 GiB"):
            attempt()
    assert list(catalog.current()) == ["faces"]


def test_an_import_says_that_the_discriminator_is_left_out(catalog, tmp_path, monkeypatch):
    monkeypatch.setenv("PBIG_GENERATOR_MEGABYTES", "1024")
    source = large_models.stylegan2(tmp_path / "net", (8,) * 6, (8,) * 5 + (1024,))
    folder, origin = import_model("net", str(source.path), Options(), tmp_path)
    catalog.add("net", folder)
    assert "its discriminator is left out" in origin
    assert catalog.footprint(catalog.named("net"), "cpu") == count(source)
    assert read_folder(catalog.named("net").path).version == source.version


def test_a_users_class_is_measured_by_running_it_and_stopped_in_time(tmp_path):
    folder = large_models.custom(tmp_path / "net", "held = [torch.ones(4 << 20) for _ in range(8)]")
    assert try_out(folder, CPU, GIB)[0].picture == pytest.approx(128 * MIB, rel=0.25)
    with pytest.raises(TooLargeError, match="than the 64 MiB"):
        try_out(folder, CPU, 64 * MIB)


def test_memory_that_torch_cannot_see_ends_only_a_child(tmp_path):
    folder = large_models.custom(tmp_path / "net", "held = numpy.ones(1 << 27); time.sleep(20)")
    with pytest.raises(TooLargeError, match="than the 700 MiB"):
        measure_apart(folder, CPU, 700 * MIB)


def test_a_slow_prompted_model_draws_few_pictures_of_a_prompt(catalog, tmp_path, monkeypatch):
    pytest.importorskip("diffusers")
    pipelines.stable_diffusion().save_pretrained(tmp_path / "sd")
    clock, drawn, generate = itertools.count(step=4), [], FolderModel.generate
    monkeypatch.setattr(checks, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(FolderModel, "generate", lambda m, x: drawn.append(x) or generate(m, x))
    folder, _ = import_model("sd", str(tmp_path / "sd"), Options(steps=1), tmp_path)
    assert Image.open(folder.path / SHEET).size == (64, 32)
    assert all(folder.space.code_of(latents[0]).any() for latents in drawn)
    assert plan_for(folder, footprint_in(folder, "cpu"), Limits(3 * GIB)).batches.pictures == 1


def test_a_large_folder_is_hashed_once_and_damage_is_still_found(
    catalog, tmp_path, variant, monkeypatch
):
    def opened():
        return Catalog(Settings(home=tmp_path / "home")).current()["mine"]

    def counting(file, name):
        hashed.append(file.name)
        return digest(file, name)

    catalog.add("mine", read_folder(variant))
    hashed, digest, weights = [], hashlib.file_digest, opened().path / GENERATOR
    monkeypatch.setattr(folders, "_LARGE", 0)
    monkeypatch.setattr(hashlib, "file_digest", counting)
    assert (opened().stored, hashed.count(str(weights))) == (True, 0)
    for _ in range(2):
        FolderModel(opened())
    assert hashed.count(str(weights)) == 1
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-2] + b"\0\1")
    with pytest.raises(FaultError, match="is damaged"):
        FolderModel(opened())
    weights.write_bytes(whole)
    FolderModel(opened())


def test_any_number_of_latents_goes_through_in_batches(faces):
    model = FolderModel(faces.folder, CPU, Batches(2, 2, 0))
    latents, sizes = faces.space.sample(5, np.random.default_rng(0)), []
    model._generator.register_forward_hook(lambda _, given, images: sizes.append(len(images)))
    assert np.abs(model.generate(latents).astype(int) - faces.generate(latents)).max() <= 1
    torch.testing.assert_close(model.critic(latents), faces.critic(latents), atol=1e-3, rtol=0)
    assert sizes == [2, 2, 1] * 2
