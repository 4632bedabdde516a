"""ONNX, a user's own class, plug-ins, files that run code, folders and repositories."""

import hashlib
import json
import pickle
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch

from pbig.errors import InvalidInputError
from pbig.models.catalog import Catalog
from pbig.models.networks.custom import construct
from pbig.models.projection import project
from pbig.models.runner import to_pixels
from pbig.runtime.settings import Settings
from tests.support.processes import CHECKOUT, run_pbig

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

SHARED = CHECKOUT.parent / "shared/models"
CODE = """
import random
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(5, 3 * 8 * 8)

    def forward(self, noise):
        return (2 * self.dense(noise)).tanh().view(-1, 3, 8, 8)

class Labelled(Net):
    def forward(self, noise, label):
        pictures = super().forward(noise + label[:, None])
        return (127.5 * pictures + 127.5).permute(0, 2, 3, 1)

class Wide(Net):
    prior, noise_dim = "uniform", 5
    def forward(self, noise):
        return {"small": noise, "pictures": super().forward(noise).view(-1, 1, 8, 24) / 2 + 0.5}

class Noisy(Net):
    def forward(self, noise):
        return super().forward(noise + random.random())

class Social(Net):
    def forward(self, noise):
        return super().forward(noise - noise.mean(0))

class Loud(Net):
    def forward(self, noise):
        return 9 * super().forward(noise)

class Critic(Net):
    def forward(self, noise):
        return self.dense(noise)
"""
NOISE = np.random.default_rng(0).uniform(-1, 1, (5, 5)).astype(np.float32)


@pytest.fixture
def make(tmp_path, monkeypatch):
    """One of the classes, in a file in the current folder. All get the same weights."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(CODE)

    def make(name="Net"):
        torch.manual_seed(0)
        return construct(f"mine.py:{name}", tmp_path).eval().requires_grad_(False)

    return make


def assert_draws_as(model, network):
    assert (
        np.abs(model.generate(NOISE) - to_pixels(network(torch.tensor(NOISE))).astype(int)).max()
        <= 1
    )


def export(network, path, *inputs, free=False):
    names = [f"input{i}" for i in range(len(inputs))]
    axes = {name: {0: "batch"} for name in names} if free else None
    torch.onnx.export(network, inputs, path, input_names=names, dynamic_axes=axes, dynamo=False)
    return path


@pytest.mark.parametrize("batch", [1, 3, None])
def test_onnx_with_any_batch_size(add, make, tmp_path, batch):
    path = export(make(), tmp_path / "g.ONNX", torch.zeros(batch or 1, 5), free=not batch)
    with pytest.raises(InvalidInputError, match="give --prior"):
        add(path)
    assert_draws_as(add(path, prior="normal"), make())


def test_onnx_with_a_label_and_bytes_last(add, make, tmp_path):
    path = export(make("Labelled"), tmp_path / "g.onnx", torch.zeros(2, 5), torch.zeros(2).long())
    with pytest.raises(InvalidInputError, match="give --labels"):
        add(path, prior="normal")
    model = add(path, prior="normal", labels="no,yes")
    drawn = model.generate(np.hstack([NOISE, [[0, 1]] * 5]).astype(np.float32))
    assert np.abs(drawn - to_pixels(make()(torch.tensor(NOISE) + 1)).astype(int)).max() <= 1


def test_a_picture_is_projected_without_gradients(add, make, tmp_path):
    model = add(export(make(), tmp_path / "g.onnx", torch.zeros(8, 5)), prior="normal")
    assert np.abs(project(model, model.generate(NOISE)[0], model.space) - NOISE[0]).max() < 0.3


def test_onnx_that_is_no_generator(add, make, tmp_path):
    path = export(torch.nn.Conv2d(3, 1, 8), tmp_path / "d.onnx", torch.zeros(1, 3, 8, 8))
    with pytest.raises(InvalidInputError, match="Is it a discriminator"):
        add(path, prior="normal")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InvalidInputError, match="cut short"):
        add(path, prior="normal")


def test_an_own_class_travels_in_the_folder(add, make, tmp_path):
    network = make()
    content = {"epoch": 1, "model": network.state_dict() | {"encoder.weight": torch.zeros(1)}}
    with pytest.raises(InvalidInputError, match="--noise-dim"):
        add(content, generator_class="mine:Net", prior="normal")
    folder = add(content, generator_class="mine:Net", prior="normal", noise_dim=5).folder.path
    (tmp_path / "mine.py").unlink()
    with pytest.raises(InvalidInputError, match="give --trust"):
        add(folder)
    assert_draws_as(add(folder, trust=True), network)


def test_a_plug_in_that_describes_itself(add, make, tmp_path, monkeypatch):
    (about := tmp_path / "site/wide-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: wide\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[pbig.networks]\nwide = wide_plugin:Wide\n")
    shutil.copy("mine.py", tmp_path / "site/wide_plugin.py")
    monkeypatch.syspath_prepend(tmp_path / "site")
    with pytest.raises(InvalidInputError, match="installed: wide"):
        add(make().state_dict(), generator_class="narrow")
    model = add(make().state_dict(), generator_class="wide")
    (picture,) = model.generate(NOISE[:1])
    assert (model.space.prior, picture.shape) == ("uniform", (24, 24, 3))
    assert picture[:8].min() == picture[16:].min() == 255 > picture[8:16].min()


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("Noisy", {}, "another picture each time"),
        ("Social", {}, "depends on the others in its batch"),
        ("Loud", {}, "run from -.* Say how to read that"),
        ("Net", {"range": "0,1"}, "isn't --range 0,1"),
        ("Critic", {}, "this is no generator"),
        ("Net", {"noise_dim": 6}, "fails when it is run"),
        ("Missing", {}, "can't make Missing"),
    ],
)
def test_a_class_that_cannot_serve(add, make, name, options, cause):
    usual = {"generator_class": f"mine.py:{name}", "prior": "normal", "noise_dim": 5}
    with pytest.raises(InvalidInputError, match=cause):
        add(make().state_dict(), **usual | options)


@pytest.mark.skipif(
    not SHARED.exists(), reason="the outside checkpoints aren't beside the checkout"
)
def test_two_outside_models(add):
    code = CHECKOUT / "examples/celeba.py"
    vae = add(SHARED / "celeba64-vae.pt", generator_class=f"{code}:Vae")
    gan = add(
        SHARED / "celeba32-generator.pt",
        generator_class=f"{code}:Generator",
        discriminator=SHARED / "celeba32-discriminator.pt",
        discriminator_class=f"{code}:Discriminator",
    )
    for model, side, prior in ((vae, 64, "normal"), (gan, 32, "uniform")):
        pictures = model.generate(model.space.sample(16, np.random.default_rng(0)))
        red, green, blue = pictures[:, side // 2, side // 2].mean(0)
        assert (pictures.shape[1], model.space.prior) == (side, prior)
        assert 240 > red > green > blue > 60  # The middle of a face is skin.
    latents = gan.space.sample(4, np.random.default_rng(0))
    scores, slopes = gan.discriminate(latents, with_gradient=True)
    assert (gan.discriminate(latents + 0.001 * np.sign(slopes))[0] > scores).all()


@pytest.mark.parametrize("kind", ["torchscript", "pt2", "pickle"])
def test_a_file_that_runs_code_needs_trust_and_becomes_onnx(add, make, tmp_path, kind):
    network, path, options = make(), tmp_path / "net.pt", {"prior": "normal"}
    if kind == "pt2":
        torch.export.save(
            torch.export.export(network, (torch.zeros(2, 5),)), path := tmp_path / "g.pt2"
        )
    elif kind == "torchscript":
        torch.jit.trace(network, torch.zeros(2, 5)).save(path)
    else:
        torch.save({"generator": network}, path)
    with pytest.raises(InvalidInputError, match="give --trust"):
        add(path, **options)
    model = add(path, **options, trust=True, noise_dim=None if kind == "pt2" else 5)
    assert_draws_as(model, network)
    assert {file.suffix for file in model.folder.path.iterdir()} == {
        ".onnx",
        ".json",
        ".md",
        ".png",
    }


def test_no_code_runs_without_trust(add, tmp_path):
    class Marks:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (path := tmp_path / "network.pkl").write_bytes(pickle.dumps({"G_ema": Marks()}))
    for source in (path, {"G_ema": Marks()}):
        with pytest.raises(InvalidInputError, match="give --trust"):
            add(source)
    assert not (tmp_path / "ran").exists()


def test_a_folder_of_checkpoints(add, make, tmp_path):
    (folder := tmp_path / "run").mkdir()
    export(make(), folder / "last.onnx", torch.zeros(1, 5))
    (folder / "._last.onnx").write_bytes(b"left by macOS")
    assert_draws_as(add(folder, prior="normal"), make())
    (folder / "first.pt").touch()
    with pytest.raises(InvalidInputError, match=r"give --file .*: first\.pt, last\.onnx"):
        add(folder, prior="normal")
    assert_draws_as(add(folder, prior="normal", file="last.onnx"), make())
    with pytest.raises(InvalidInputError, match="doesn't exist"):
        add("run/lost.onnx")


def test_a_repository_on_a_stand_in_hub(tmp_path, faces):
    files = {file.name: file.read_bytes() for file in faces.folder.path.iterdir()}
    fetched = set()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            name, body = self.path.rpartition("/")[2], None
            if self.path.startswith("/api/models/team/faces/tree/"):
                listed = [{"type": "file", "path": n, "size": 1, "oid": "0"} for n in files]
                body = json.dumps(listed).encode()
            elif self.path.startswith("/team/faces/resolve/"):
                body = files[name]
                fetched.add(name)
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", len(body or b""))
            self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()
            self.wfile.write(body if body and self.command == "GET" else b"")

        do_HEAD = do_GET

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        added, missing = (
            run_pbig(tmp_path, "models", "add", "theirs", n) for n in ("team/faces", "team/cats")
        )
        server.shutdown()
    assert added.returncode == 0, added.stderr
    assert Catalog(Settings(home=tmp_path)).named("theirs").version == faces.version
    assert "warm-start.safetensors" not in fetched
    assert "can't download team/cats" in missing.stderr
