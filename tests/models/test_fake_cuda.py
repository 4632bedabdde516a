"""The CUDA code on a fake GPU, which catches a tensor on the wrong device without a real one."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from pbig.evaluation.judges import load_judge
from pbig.evaluation.people import PersonSpec
from pbig.models import projection
from pbig.models.folder import ONNX_GENERATOR, read_folder
from pbig.models.folder_model import FolderModel
from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options
from pbig.models.manifest import Manifest
from pbig.models.matching import samples
from pbig.models.model import Model
from pbig.models.perception.learning import learn_with_resnet
from pbig.models.perception.recipe import EmbeddingRecipe
from pbig.models.runner import Runner
from pbig.models.settings import PretrainedSettings
from pbig.models.weights import build, write_folder
from pbig.runtime.compute import CPU
from pbig.search.features import features_of
from pbig.search.parts import Part
from pbig.search.questions import Observation
from pbig.search.registry import BUILT_IN
from pbig.search.search import Search
from pbig.search.strategies.paper.settings import PbigSettings
from pbig.training import gan
from pbig.training.dataset import prepare_dataset
from pbig.training.meta_run import MetaRun
from pbig.training.recipe import MamlRecipe, TrainingRecipe
from pbig.training.run import TrainingRun
from tests.support import pipelines
from tests.support.conditioned import write_blocks, write_text_encoder
from tests.support.fake_cuda import CUDA, FakeGraph, WrongDeviceError, fake_gpu

OWN_CLASSES = """
import torch

class Generator(torch.nn.Linear):
    def __init__(self):
        super().__init__(8, 192)

    def forward(self, noise):
        images = super().forward(noise).view(-1, 3, 8, 8)
        return (images + torch.randn_like(images) + torch.rand(8, device=noise.device)).tanh()

class Discriminator(torch.nn.Conv2d):
    def __init__(self):
        super().__init__(3, 1, 8)
"""
LABELS = {"attributes": [{"name": "size", "values": ["small", "large"]}]}
MODULATED = {"kind": "modulated", "generator_channels": (8, 8), "discriminator_channels": (8, 8)}
DCGAN = {"kind": "dcgan", "generator_channels": (8, 8, 3), "discriminator_channels": (8, 8, 4)}
VECTOR = {"conditioning": {"kind": "vector", "code_dim": 4, "vector_dim": 6}}
# For each, its architecture, its pictures' side, and the rest of its manifest.
MODELS = {
    "modulated": (MODULATED, 16, LABELS),
    "sketched": (MODULATED, 16, {"conditioning": {"kind": "edges", "code_dim": 4}}),
    "dcgan": (DCGAN | {"label_embedding": 2, "discriminator_labels": "embedding"}, 16, LABELS),
    "one-hot-dcgan": (
        DCGAN | {"discriminator_channels": (8, 8, 5), "discriminator_labels": "planes"},
        16,
        LABELS,
    ),
    "stackgan": (
        {"kind": "stackgan++", "width": 2, "stages": 2, "residual_blocks": 1}
        | {"discriminator_width": 2},
        128,
        VECTOR,
    ),
    "stylegan2": (MODULATED | {"kind": "stylegan2", "style_dim": 8, "truncation": 0.7}, 8, {}),
    "custom": (
        {"kind": "custom", "output_range": "-1,1", "fixed_noise": True}
        | {"generator": "generator.py:Generator", "discriminator": "generator.py:Discriminator"},
        8,
        {},
    ),
    "onnx": ({"kind": "onnx", "output_range": "-1,1"}, 8, {}),
}


def small_network():
    return nn.Sequential(nn.Linear(8, 192), nn.Tanh(), nn.Unflatten(1, (3, 8, 8)))


@pytest.fixture
def folder(tmp_path):
    """Writes one of the models, with random weights."""

    def folder(name):
        architecture, side, more = MODELS[name]
        manifest = Manifest(
            name=name, architecture=architecture, noise_dim=8, image_size=side, **more
        )
        torch.manual_seed(0)
        (path := tmp_path / name).mkdir()
        if name == "custom":
            (path / "generator.py").write_text(OWN_CLASSES)
        if name == "onnx":
            batched = {"input_names": ["noise"], "dynamic_axes": {"noise": {0: "batch"}}}
            example = (torch.zeros(2, 8),)
            torch.onnx.export(
                small_network(), example, path / ONNX_GENERATOR, dynamo=False, **batched
            )
        write_folder(path, manifest, build(manifest, path), "")
        return read_folder(path)

    return folder


def on_both(work):
    """What `work(device)` gives on the fake GPU, and on the CPU."""
    with fake_gpu() as gpu:
        result = work(CUDA)
    assert gpu.kernels, "nothing ran on the GPU"
    return result, work(CPU)


def latents_of(model, count):
    return model.space.sample(count, np.random.default_rng(count))


def assert_same_pictures(first, second):
    assert np.abs(np.asarray(first, int) - second).mean() < 1


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x + torch.ones(2),
        lambda x: torch.cat([x, torch.ones(2)]),
        lambda x: nn.Linear(2, 2)(x),
        lambda x: torch.ones(2)[x.long()],
        lambda x: torch.zeros(()).add_(x.sum()),
        lambda x: x.numpy(),
        lambda x: np.asarray(x),
        lambda x: torch.randn(2, device=x.device, generator=torch.Generator()),
    ],
)
@pytest.mark.parametrize("inference", [False, True])
def test_the_fake_gpu_refuses_what_cuda_does(fault, inference):
    with torch.inference_mode(inference):
        fault(torch.ones(2))
        with fake_gpu(), pytest.raises(WrongDeviceError):
            fault(torch.ones(2, device="cuda"))


def test_any_of_a_models_tensors_that_is_left_on_the_cpu_is_caught(folder):
    with fake_gpu():
        model = FolderModel(folder("dcgan"), CUDA)
        layers = [m for m in model._generator.modules() if hasattr(m, "weight")]
        assert len(layers) > 3
        for layer in layers:
            layer.cpu()
            with pytest.raises(WrongDeviceError, match="on the CPU"):
                model.discriminate(latents_of(model, 1))
            layer.to(CUDA)


@pytest.mark.parametrize("gain", [lambda x: x.max().item(), lambda x: torch.ones(1).to(x.device)])
def test_work_that_a_graph_cannot_record_is_caught(gain):
    runner = Runner(lambda noise, _: gain(noise) * noise[:, :1, None, None], CUDA)
    with fake_gpu(), pytest.raises(WrongDeviceError, match="can't record"):
        runner(torch.zeros(1, 2), torch.zeros(1, 0))


@pytest.mark.parametrize("name", MODELS)
def test_each_architecture_draws_and_gives_gradients(folder, name, monkeypatch):
    folder, replayed, replay = folder(name), [], FakeGraph.replay
    monkeypatch.setattr(FakeGraph, "replay", lambda graph: replayed.append(replay(graph)))

    def work(device):
        model = FolderModel(folder, device)
        pictures = np.concatenate([model.generate(latents_of(model, n)) for n in (4, 3)])
        numbers = []
        if model.has_discriminator:
            numbers += model.discriminate(latents_of(model, 2), with_gradient=True)
        if model.conditioning:
            is_vector = model.conditioning.kind == "vector"
            numbers.append(model.encode(np.ones(6) if is_vector else pictures[0]))
        return pictures, numbers

    (pictures, numbers), (expected_pictures, expected_numbers) = on_both(work)
    assert_same_pictures(pictures, expected_pictures)
    torch.testing.assert_close(numbers, expected_numbers, atol=0.01, rtol=0.05)
    assert len(replayed) == (0 if name in ("custom", "onnx") else 2)


@pytest.mark.parametrize("name", ["modulated", "onnx"])  # With gradients, and with probes.
def test_projection(folder, name, monkeypatch):
    monkeypatch.setattr(samples, "_COUNT", 16)
    monkeypatch.setattr(projection, "_ROUNDS", ((1, 1),))
    monkeypatch.setattr(projection, "_SECONDS", 600)
    model = FolderModel(folder := folder(name))
    (picture,) = model.generate(latents_of(model, 1))
    found = on_both(lambda d: projection.project(FolderModel(folder, d), picture, model.space))
    np.testing.assert_allclose(*found, atol=0.05)


def test_a_network_that_the_library_is_handed():
    def work(device):
        torch.manual_seed(0)
        model = Model.from_callable(small_network().to(device), noise_dim=8)
        assert model.device == device
        return model.generate(latents_of(model, 2))

    assert_same_pictures(*on_both(work))


@pytest.mark.parametrize("pipeline", [pipelines.unconditional, pipelines.stable_diffusion])
def test_diffusion(tmp_path, pipeline):
    pytest.importorskip("diffusers")
    pipeline().save_pretrained(tmp_path / "saved")
    folder, _ = import_model("net", str(tmp_path / "saved"), Options(steps=1), tmp_path)[:2]

    def work(device):
        model = FolderModel(folder, device)
        space = model.conditioned({"text": "a barn"} if model.conditioning else {})
        return model.generate(space.sample(1, np.random.default_rng(0)))

    assert_same_pictures(*on_both(work))


@pytest.mark.parametrize("condition", ["none", "text", "edges", "image"])
def test_a_gan_is_trained_resumed_and_exported(tmp_path, monkeypatch, random_resnet, condition):
    monkeypatch.setattr(gan, "_GENERATOR_CHANNELS", (8, 8, 8))
    monkeypatch.setattr(gan, "_DISCRIMINATOR_CHANNELS", (8, 8, 8))
    encoder = write_text_encoder(tmp_path / "encoder") if condition == "text" else ""
    blocks = write_blocks(tmp_path / "blocks")
    dataset, _ = prepare_dataset(blocks, 32, tmp_path, condition, text_encoder=str(encoder))
    with fake_gpu() as gpu:
        for steps in (1, 2):
            recipe = TrainingRecipe(name="net", steps=steps, warmup_steps=1)
            run = TrainingRun(tmp_path / "run", dataset, recipe, CUDA)
            assert run.step == steps - 1
            run.train(lambda *_: None)
        exported = run.export(run.measure(random_resnet) if condition == "none" else "")
    assert gpu.kernels
    assert FolderModel(exported).has_discriminator


def test_a_warm_start_is_learned_resumed_and_scored(folder, tmp_path):
    folder, person = folder("modulated"), PersonSpec(judge="colour")
    sizes = {"galleries": 1, "session_answers": 16, "steps": 2, "batch_size": 4}
    recipe = MamlRecipe(person=person, held_out_targets=1, held_out_answers=1, **sizes)
    with fake_gpu() as gpu:
        model, judge = FolderModel(folder, CUDA), load_judge("colour", device=CUDA)
        run = MetaRun(tmp_path, model, judge, recipe, lambda *_: None)
        learned, resumed = (run.learn(PbigSettings(), CUDA) for _ in range(2))
        assert (run.resumed_at, resumed.id) == (2, learned.id)
        assert run.score(learned, 0) > 0
    assert gpu.kernels


def test_an_embedding_is_learned(folder, random_resnet):
    settings = PretrainedSettings(embedding_weights=random_resnet)
    recipe, folder = EmbeddingRecipe(samples=128, epochs=1, hidden=(8,)), folder("modulated")
    with fake_gpu() as gpu:
        fitted = learn_with_resnet(FolderModel(folder, CUDA), settings, recipe, lambda *_: None)
        assert fitted.artifact(folder.version).id
    assert gpu.kernels
    assert fitted.embedding(torch.zeros(1, folder.space.dim)).isfinite().all()


@pytest.mark.parametrize("name", ["colour", "edges", "vgg16", "mobilenet"])
def test_judges(tmp_path, name):
    save_file(narrow_weights(name), weights := tmp_path / "judge.safetensors")
    pixels = np.random.default_rng(0).integers(256, size=(2, 48, 48, 3), dtype=np.uint8)

    def work(device):
        judge = load_judge(name, 32, weights, device)
        return judge.see(pixels) + judge.see(pixels, Part(name="top", boxes=[(0, 0, 1, 0.4)]))

    torch.testing.assert_close(*on_both(work))


def narrow_weights(judge):
    """Every layer that either network may ask for, with three channels."""
    layers = {"conv_stem": nn.Conv2d(3, 3, 3), "bn1": nn.BatchNorm2d(3)}
    if judge == "vgg16":
        layers = {f"features.{index}": nn.Conv2d(3, 3, 3) for index in range(30)}
    for block in (f"blocks.{stage}.{i}" for stage in range(5) for i in range(4)):
        for number, kind in enumerate(("pw", "dw", "pwl"), 1):
            layers[f"{block}.conv_{kind}"] = nn.Conv2d(3, 3, 1)
            layers[f"{block}.bn{number}"] = nn.BatchNorm2d(3)
    return {f"{n}.{k}": v for n, layer in layers.items() for k, v in layer.state_dict().items()}


def step_on(device, model, history, **options):
    """The estimate after the answers, with the default device set as the reward service sets it."""
    with torch.device(device):
        search = Search(model, seed=0, **options)
        search.observe(history)
        estimate = search.propose(history[0].latents[0], len(history)).estimate
        if "refinements" in BUILT_IN[search.strategy].abilities:
            assert len(search.refine(estimate, len(history)).sliders)
        return estimate


def test_a_step_of_the_papers_strategy(faces):
    """`ideal-point` computes in NumPy, except in a large space."""
    artifact = {learned.kind: learned for learned in faces.folder.learned()}["warm-start"]
    options = {"strategy": "pbig", "artifact": artifact}
    history = [
        Observation.of(latents_of(faces, 2), 0),
        Observation.of(latents_of(faces, 3), "equal"),
    ]
    estimates = on_both(lambda device: step_on(device, faces, history, **options))
    np.testing.assert_allclose(*estimates, atol=0.1)


def test_a_step_in_a_large_space():
    model = Model.from_callable(lambda z: z[:, :192].tanh().view(-1, 3, 8, 8), noise_dim=1100)
    history = []
    for count in (2, 3, 4):
        features = features_of(model.images(latents := latents_of(model, count)))
        history.append(Observation.of(latents, 1).with_features(features))
    np.testing.assert_allclose(*on_both(lambda device: step_on(device, model, history)), atol=0.1)
