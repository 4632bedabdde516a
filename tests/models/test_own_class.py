"""Classes as people have them: with arguments, with files beside them, and with noise inside."""

import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import pbig
from pbig.errors import InvalidInputError
from pbig.models.runner import to_pixels
from tests.support import dcgans

NOISE = np.random.default_rng(0).standard_normal((4, 5)).astype(np.float32)
DENSE = {"dense.weight": torch.linspace(0, 900, 192 * 5).sin().view(192, 5)}
PICTURES = (torch.tensor(NOISE) @ DENSE["dense.weight"].T).view(-1, 3, 8, 8).tanh()
NET = """
import torch
import torch.nn.functional as F
from torch import nn
{top}
class Net(nn.Module):
    prior, noise_dim = "normal", 5
    def __init__(self, {arguments}):
        super().__init__()
        self.dense = nn.Linear({inputs}, 192, bias=False)
        {init}
    def forward(self, {takes}):
        x = self.dense(noise).view(-1, 3, 8, 8)
        {forward}
        return x.tanh()
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a class, and other files by their paths. Gives what `--class` would be."""
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)

    def write(path="net.py", files={}, **parts):  # noqa: B006
        usual = dict.fromkeys(("top", "arguments", "init", "forward"), "")
        code = NET.format(**usual | {"inputs": 5, "takes": "noise"} | parts)
        for name, text in (files | {path: code}).items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text)
        return f"{path}:Net"

    return write


def assert_draws(model, expected):
    assert np.abs(model.generate(NOISE) - to_pixels(expected).astype(int)).max() <= 1


def test_noise_as_an_image(add, write):
    name = write(init="self.dense.register_forward_pre_hook(lambda _, z: z[0][:, :, 0, 0])")
    assert_draws(add(DENSE, generator_class=name), PICTURES)


def test_arguments_travel_with_the_model(add, write):
    name = write(
        arguments="width, shape, opt, mode='x', flip=False",
        inputs="width",
        init="self.gain = opt.gain * (shape + (1,))[0] * (mode == 'soft') * (flip is True)",
        forward="x = x * self.gain",
    )
    given = ["width=5", "shape=(2, 8)", "opt.gain=0.25", "mode=soft", "flip=true"]
    assert_draws(add(DENSE, generator_class=name, argument=given), (PICTURES.atanh() / 2).tanh())


def test_each_constructor_gets_its_own_arguments(add, write):
    critic = """
class Critic(nn.Module):
    def __init__(self, width, gain):
        super().__init__()
        self.judge, self.gain = nn.Linear(width, 1, bias=False), gain
    def forward(self, images):
        return self.gain * self.judge(images.flatten(1))
"""
    name = write(top=critic, arguments="width", inputs="width")
    model = add(
        {f"G.{k}": v for k, v in DENSE.items()} | {"D.judge.weight": torch.ones(1, 192)},
        generator_class=name,
        discriminator_class="net:Critic",
        argument=["discriminator.width=192", "width=5", "gain=2"],
    )
    np.testing.assert_allclose(model.discriminate(NOISE)[0], 2 * PICTURES.sum((1, 2, 3)), atol=1e-3)


def test_models_with_modules_of_one_name_keep_their_own(add, write, tmp_path, monkeypatch):
    models = {}
    for sign in (1, -1):
        name = write(
            "models/net.py",
            {
                "models/__init__.py": "",
                "models/blocks.py": "from .signs import SIGN\nimport ops.scale\n",
                "models/signs.py": f"SIGN = {sign}",
                "ops/scale.py": "BY = 1",
                "late.py": f"SIGN = {sign}",
                "train.py": "raise SystemExit",
            },
            top="from models import blocks\nif __name__ == '__main__':\n    import train",
            forward="import late; x = x * blocks.ops.scale.BY * (blocks.SIGN + late.SIGN) / 2",
        )
        models[sign] = add(DENSE, generator_class=name)
    assert add(DENSE, generator_class="models.net:Net").version == models[-1].version
    monkeypatch.chdir(tmp_path)
    assert add(DENSE, generator_class="models.net:Net", code=tmp_path / "project").version == (
        models[-1].version
    )
    shutil.rmtree(tmp_path / "project")
    assert models[1].version != models[-1].version
    for sign, model in models.items():
        assert_draws(model, sign * PICTURES)
        assert_draws(pbig.Model.load(model.folder.path, trust=True), sign * PICTURES)
    assert not {"models", "ops", "late"} & sys.modules.keys()
    assert not any("train" in n for n in zipfile.ZipFile(model.folder.path / "code.zip").namelist())


def test_code_in_a_folder_apart(add, write, tmp_path):
    files = {"../library/signs.py": "from values import SIGN", "../library/values.py": "SIGN = -1"}
    name = write(files=files, top="import signs", forward="x = x * signs.SIGN")
    with pytest.raises(InvalidInputError, match=r"needs the module signs.*give --code"):
        add(DENSE, generator_class=name)
    assert_draws(add(DENSE, generator_class=name, code=tmp_path / "library"), -PICTURES)


@pytest.mark.parametrize(
    "parts",
    [
        {"forward": "x = x + torch.randn(len(x), 1, 8, 8, device=x.device) + torch.rand_like(x)"},
        {"forward": "x = x + x.new_empty(8, 8, len(x)).normal_().permute(2, 0, 1)[:, None]"},
        {"forward": "x = F.dropout(torch.distributions.Normal(x, 1).rsample())"},
        {"init": "self.grain = torch.randn(8, 8)", "forward": "x = x + self.grain"},
    ],
)
def test_noise_of_its_own_is_fixed(add, write, parts):
    model = add(DENSE, generator_class=write(**parts))
    assert "draws noise of its own" in add.said
    again, state = pbig.Model.load(model.folder.path, trust=True), torch.get_rng_state()
    expected = model.generate(NOISE)
    assert torch.equal(state, torch.get_rng_state())
    assert np.abs(expected - to_pixels(PICTURES).astype(int)).mean() > 10  # The noise is there.

    def draw(index):
        torch.randn(100)
        return again.generate(np.roll(NOISE, -index, 0)[: 1 + index % 3])[0]

    with ThreadPoolExecutor(4) as threads:
        for index, picture in enumerate(threads.map(draw, range(24))):
            np.testing.assert_array_equal(picture, expected[index % 4])


def test_rgba_is_laid_over_white(add, write):
    name = write(forward="x = torch.cat([x, x[:, :1] * 0], 1).squeeze()")
    assert_draws(add(DENSE, generator_class=name), (PICTURES + 1) / 2)


@pytest.mark.parametrize("colours", [1, 3, 4])
def test_a_callable_that_takes_an_image(colours):
    network = dcgans.trained(lambda: dcgans.example(colours=colours)).main
    model = pbig.Model.from_callable(network, dcgans.NOISE_DIM)
    images = network((noise := dcgans.normal(2))[:, :, None, None])
    if colours == 4:
        images = torch.lerp(torch.ones(()), images[:, :3], images[:, 3:] / 2 + 0.5)
    assert np.abs(model.generate(noise.numpy()) - to_pixels(images).astype(int)).max() <= 1


@pytest.mark.parametrize(
    ("parts", "options", "cause"),
    [
        ({"arguments": "nz, ngf"}, {}, "give --argument nz=VALUE --argument ngf=VALUE"),
        ({"arguments": "nz=5"}, {"argument": ["z=5"]}, "takes --argument z. There are: nz"),
        ({}, {"argument": ["nz"]}, "takes NAME=VALUE"),
        (
            {"arguments": "nz=7", "inputs": "nz"},
            {},
            r"\[192, 5\] in the file, and \[192, 7\] in the network. --argument .* nz",
        ),
        ({}, {"noise_dim": 6}, r"wrong shape, in line 13 of .*Check --noise-dim.*\[192, 5\]$"),
        ({"takes": "noise, label"}, {}, "If label is a label, give --labels"),
        ({}, {"labels": "a,b"}, "leave out --labels"),
        ({"top": "import no_such_module"}, {}, "needs the module no_such_module"),
        ({"top": "raise SystemExit(2)"}, {}, "a script that stops when it is imported"),
        ({"top": "def ("}, {}, "isn't valid Python"),
        ({"init": "open('settings.json')"}, {}, "only Python files go with a model"),
        ({"forward": "x = x[:1]"}, {}, "not one picture for each"),
        ({"forward": "x = x / 1000"}, {}, "barely differ"),
        ({}, {"generator_class": "lost.py:Net"}, "lost.py doesn't exist"),
        ({}, {"generator_class": "net.py:Generator"}, "no such name, but has Net"),
    ],
)
def test_a_mistake_is_named(read, write, parts, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(DENSE, **{"generator_class": write(**parts)} | options)
