"""Diffusers pipelines, as a folder, a repository or an object."""

import json
import os
import shutil

import numpy as np
import pytest
import torch

import pbig
from pbig.errors import InvalidInputError
from pbig.models.diffusion.noise import starting_noise
from pbig.models.folder import read_folder
from pbig.models.importing import sources
from pbig.search.prompts import PROMPT_BYTES, prompt_code, read_prompt
from pbig.search.space import rounded
from tests.support import pipelines

CAT = {"text": "a cat"}


@pytest.fixture
def saved(tmp_path):
    def save(pipeline, **options):
        pipeline.save_pretrained(tmp_path / "pipeline", **options)
        return tmp_path / "pipeline"

    return save


def pictures(model, count=2, **condition):
    return np.stack(model.sample(count, seed=0, condition=condition))


def stored(model):
    return {path.name.removeprefix("pipeline--") for path in model.folder.path.iterdir()}


def edit_index(folder, **changes):
    index = folder / "model_index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | changes))


def noise_of(latent, shape):
    return starting_noise(*torch.tensor(latent[:256]).split([192, 64]), torch.Size(shape))


@pytest.mark.parametrize("shape", [(1, 3, 32, 32), (1, 16, 12, 20), (1, 1, 8, 8)])
def test_a_normal_latent_gives_normal_noise(shape):
    latents = np.random.default_rng(0).standard_normal((200, 256), np.float32)
    noise = torch.cat([noise_of(latent, shape) for latent in latents])
    assert abs(noise.mean()) < 0.02
    assert abs(noise.std() - 1) < 0.03
    assert abs((noise[..., 1:] * noise[..., :-1]).mean()) < 0.03


def test_the_first_values_are_the_channels_means_and_the_noise_never_changes():
    latent = np.linspace(-1, 1, 256, dtype=np.float32)
    noise = noise_of(latent, (1, 3, 32, 32))
    np.testing.assert_allclose(32 * noise.mean((0, 2, 3)), latent[:3], atol=1e-4)
    np.testing.assert_allclose(noise[0, 1, 20, 5:8], [-2.4515, 0.1099, -0.6973], atol=1e-4)


@pytest.mark.parametrize("text", ["a cat", "café 猫 🐈 <b>", "x" * PROMPT_BYTES])
def test_a_prompt_survives_a_latents_rounding(text):
    assert read_prompt(rounded(prompt_code(text))) == text


@pytest.mark.parametrize(
    ("pipeline", "options", "condition"),
    [
        (pipelines.unconditional, {"steps": 3}, {}),
        (pipelines.latent_unconditional, {"steps": 2}, {}),
        (pipelines.stable_diffusion, {"steps": 2, "guidance": 3}, CAT),
        (lambda: pipelines.stable_diffusion("LCMScheduler"), {"steps": 2, "guidance": 0}, CAT),
        (pipelines.flux, {"steps": 1, "size": 32}, CAT),
    ],
    ids=["pixel", "latent", "stable diffusion", "noisy scheduler", "flux"],
)
def test_a_folder_draws_exactly_what_its_object_does(add, saved, pipeline, options, condition):
    model = add(saved(pipeline := pipeline()), **options)
    drawn = pictures(model, 3, **condition)
    torch.manual_seed(5)
    direct = pbig.Model.from_pipeline(pipeline, **options)
    assert drawn.shape == (3, 32, 32, 3)
    assert np.abs(drawn[0].astype(int) - drawn[1]).mean() > 1
    np.testing.assert_array_equal(pictures(direct, 1, **condition)[0], drawn[0])
    if condition:
        assert (pictures(model, 1, text="two dogs")[0] != drawn[0]).any()


def test_the_picture_is_the_pipelines_own_for_that_noise_and_prompt():
    pipeline = pipelines.stable_diffusion("EulerDiscreteScheduler")
    model = pbig.Model.from_pipeline(pipeline, steps=3, guidance=2)
    latents = model.conditioned(CAT).sample(1, np.random.default_rng(0))
    noise = noise_of(latents[0], (1, 4, 16, 16))
    (own,) = pipeline("a cat", num_inference_steps=3, guidance_scale=2, latents=noise).images
    assert np.abs(model.generate(latents)[0].astype(int) - own).max() <= 1


def test_the_users_pipeline_stays_as_it_was():
    scheduler = (pipeline := pipelines.stable_diffusion()).scheduler
    config = dict(pipeline.config)
    pbig.Model.from_pipeline(pipeline, steps=1)
    assert (pipeline.scheduler, dict(pipeline.config)) == (scheduler, config)
    assert "encode_prompt" not in vars(pipeline)


def test_the_safety_checker_stays_on(add, saved):
    model = add(saved(pipelines.stable_diffusion(safety_checker=True)), steps=1)
    assert pictures(model, **CAT).any()
    model._generator._pipeline.safety_checker.concept_embeds_weights.data.fill_(-2)
    assert not pictures(model, **CAT).any()


def test_a_prompt_is_needed_and_none_is_cut_short():
    model = pbig.Model.from_pipeline(pipelines.stable_diffusion(), steps=1)
    for condition, cause in [
        ({}, "draws from a prompt"),
        ({"text": "\0"}, "draws from a prompt"),
        ({"text": "猫" * 200}, "600 bytes in UTF-8, and the limit is 500"),
        ({"text": "a" * 80}, "82 tokens, and the model reads 77"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            pbig.Search(model, condition=condition)


def test_pickled_weights_need_trust_and_are_not_kept(add, saved):
    folder = saved(pipeline := pipelines.unconditional(), safe_serialization=False)
    with pytest.raises(InvalidInputError, match=r"unet has only pickled weights.*--trust"):
        add(folder, steps=1)
    model = add(folder, steps=1, trust=True)
    assert not any(".bin" in name for name in stored(model))
    direct = pbig.Model.from_pipeline(pipeline, steps=1)
    np.testing.assert_array_equal(pictures(model), pictures(direct))


@pytest.mark.parametrize(
    ("file", "parent", "change"),
    [
        ("unet/own.py", "UNet2DModel", {"unet": ["own", "Own"]}),
        ("own.py", "DDPMPipeline", {"_class_name": ["own", "Own"]}),
    ],
)
def test_code_runs_only_with_trust(add, saved, tmp_path, monkeypatch, file, parent, change):
    monkeypatch.setattr("diffusers.utils.dynamic_modules_utils.HF_MODULES_CACHE", str(tmp_path))
    folder, mark = saved(pipelines.unconditional()), tmp_path / "ran"
    code = f"from diffusers import {parent}\nopen({str(mark)!r}, 'w').close()\n"
    (folder / file).write_text(f"{code}class Own({parent}):\n    pass\n")
    edit_index(folder, **change)
    with pytest.raises(InvalidInputError, match=r"module 'own'.*--trust"):
        add(folder, steps=1)
    assert not mark.exists()
    path = add(folder, steps=1, trust=True).folder.path
    assert mark.exists()

    mark.unlink()
    with pytest.raises(InvalidInputError, match="trust=True"):
        pbig.Model.load(path)
    manifest = path / "model.json"
    manifest.write_text(manifest.read_text().replace('"runs_code": true', '"runs_code": false'))
    with pytest.raises(InvalidInputError, match="module 'own'"):
        pbig.Model.load(path)
    assert not mark.exists()


@pytest.mark.parametrize("shards", [None, "20KB"])
def test_a_repository_gives_only_one_set_of_weights(add, saved, monkeypatch, shards):
    pipeline, fetched = pipelines.unconditional(), []
    saved(pipeline, safe_serialization=False)
    saved(pipeline, max_shard_size=shards)
    folder = saved(pipeline.to(torch.float16), variant="fp16", max_shard_size=shards)
    (folder / "whole.ckpt").write_bytes(b"large")
    names = [str(path.relative_to(folder)) for path in folder.rglob("*.*")]
    monkeypatch.setattr(sources, "list_repo_files", lambda *_, **__: names)
    monkeypatch.setattr(
        sources, "hf_hub_download", lambda _, name, **__: fetched.append(name) or folder / name
    )
    model = add("hf://team/model", steps=1)
    assert all("fp16" in name or "config" in name or "model_index" in name for name in fetched)
    direct = pbig.Model.from_pipeline(pipeline.to(torch.float32), steps=1)
    np.testing.assert_array_equal(pictures(model), pictures(direct))


def test_weights_that_no_generator_could_hold_are_refused_unread(add, saved, monkeypatch):
    monkeypatch.setenv("PBIG_GENERATOR_MEGABYTES", "3072")
    monkeypatch.setenv("PBIG_DEVICE", "cpu")
    folder = saved(pipelines.unconditional())
    os.truncate(next(folder.glob("unet/*.safetensors")), 4 << 30)
    with pytest.raises(InvalidInputError, match=r"needs 4\.0 GiB of memory for its weights"):
        add(folder, steps=1)


def test_the_earliest_layout_has_no_folders(add, saved):
    nested = add(folder := saved(pipelines.unconditional()), steps=1)
    for component in ("unet", "scheduler"):
        shutil.copytree(folder / component, folder, dirs_exist_ok=True)
        shutil.rmtree(folder / component)
    assert add(folder, steps=1).version == nested.version


def test_its_model_folder_can_be_added_and_its_version_covers_the_pipeline(add, saved):
    model = add(saved(pipelines.unconditional()), steps=1)
    assert add(model.folder.path).version == model.version
    with (model.folder.path / "pipeline--scheduler--scheduler_config.json").open("a") as file:
        file.write(" ")
    assert read_folder(model.folder.path).version != model.version


@pytest.mark.parametrize(
    ("damage", "options", "cause"),
    [
        (lambda f: None, {"guidance": 2}, "DDPMPipeline takes no guidance"),
        (lambda f: None, {"size": 64}, "DDPMPipeline takes no size"),
        (lambda f: None, {"prior": "normal"}, "takes no --prior"),
        (lambda f: shutil.rmtree(f / "unet"), {}, "names a unet, but there are no files"),
        (lambda f: (f / "model_index.json").write_text("[1]"), {}, "is no JSON object"),
        (lambda f: edit_index(f, _class_name="Unheard"), {}, "can't load the pipeline.*Unheard"),
        (lambda f: edit_index(f, _class_name="RePaintPipeline"), {}, "takes 'image'"),
        (lambda f: edit_index(f, **{"../up": ["diffusers", "X"]}), {}, "names the component"),
        (lambda f: next(f.glob("unet/*.safetensors")).write_text("lfs"), {}, "can't load the"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(add, saved, damage, options, cause):
    damage(folder := saved(pipelines.unconditional()))
    with pytest.raises(InvalidInputError, match=cause):
        add(folder, steps=1, **options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("pipeline", [pipelines.stable_diffusion, pipelines.flux])
def test_a_search_on_cuda_repeats_exactly_and_draws_what_a_cpu_does(add, saved, pipeline):
    on_cpu = add(saved(pipeline()), steps=2, size=32)
    model = pbig.Model.load(on_cpu.folder.path, device="cuda")
    with torch.device("cuda"):
        search = pbig.Search(model, seed=0, condition=CAT)
        search.tell(search.ask(), 1)
        search.refine(search.estimate.latent, 2)
    found = search.estimate
    np.testing.assert_array_equal(model.images(found.latent)[0], found.image)
    assert np.abs(np.array(on_cpu.images(found.latent)[0], int) - found.image).mean() < 4
