"""ONNX graphs with further inputs, and with weights in other files."""

import hashlib

import numpy as np
import onnx
import pytest
import torch
from onnx.numpy_helper import from_array

import pbig
from pbig.errors import InvalidInputError
from pbig.models.importing import sources
from pbig.models.runner import to_pixels

RNG = np.random.default_rng(0)
NOISE, WEIGHTS = (RNG.standard_normal(shape).astype(np.float32) for shape in ((3, 5), (5, 256)))
SHIFTS = RNG.standard_normal((3, 5)).astype(np.float32)


def graph(inputs="float[n, 5] z", body="x = Identity(z)", colours=1):
    """Draws tanh(x @ WEIGHTS), where `body` makes x."""
    shape = f"-1, {colours}, {32 // colours}, 8"
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 20]>
        generator ({inputs}) => (float[n, ?, ?, ?] images) <int64[4] shape = {{{shape}}}> {{
            {body}
            flat = MatMul(x, weights)
            maps = Reshape(flat, shape)
            images = Tanh(maps)
        }}""")
    model.graph.initializer.extend([from_array(WEIGHTS, "weights"), from_array(SHIFTS, "shifts")])
    return model


@pytest.fixture
def saved(tmp_path):
    def saved(*parts, **more):
        onnx.save(graph(*parts, **more), tmp_path / "g.onnx")
        return tmp_path / "g.onnx"

    return saved


def assert_draws(model, x, latents=NOISE):
    grey = to_pixels(torch.tensor(np.tanh(x @ WEIGHTS)).float().view(-1, 1, 32, 8)).astype(int)
    assert np.abs(model.generate(latents)[:, :, 12:20] - grey).max() <= 1


@pytest.mark.parametrize(
    ("inputs", "body", "given", "x"),
    [
        ("float[n, 5] z, float[1] psi", "x = Mul(z, psi)", ["psi=0.7"], 0.7 * NOISE),
        ("float psi, float[2, 5] z", "x = Mul(z, psi)", ["psi=0.7"], 0.7 * NOISE),
        ("float[n, 1] psi, float[n, 5] z", "x = Mul(z, psi)", ["psi=2"], 2 * NOISE),
        (
            "float[n, 5] z, int64[n] y",
            "s = Gather(shifts, y) x = Add(z, s)",
            ["y=2"],
            NOISE + SHIFTS[2],
        ),
        (
            "float[n, 5] z, float[n, 3] y, bool on",
            "s = MatMul(y, shifts) t = Add(z, s) x = Where(on, t, z)",
            ["y=0,1,0", "on=true"],
            NOISE + SHIFTS[1],
        ),
    ],
)
def test_further_inputs_are_fixed(add, saved, inputs, body, given, x):
    path = saved(inputs, body)
    with pytest.raises(InvalidInputError, match=f"--input {given[0].partition('=')[0]}=VALUE"):
        add(path, prior="normal")
    assert_draws(add(path, prior="normal", input=given), x)


def test_a_one_hot_label_before_the_noise_and_a_truncation(add, saved):
    inputs = "float[n, 3] y, float[n, 5] noise, float psi"
    path = saved(inputs, "s = MatMul(y, shifts) t = Mul(noise, psi) x = Add(t, s)")
    model = add(path, prior="normal", labels="a,b,c", input=["psi=0.5"])
    assert_draws(model, NOISE / 2 + SHIFTS, np.hstack([NOISE, np.eye(3, dtype=np.float32)]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": "a,b"}, "--input psi=VALUE. A single float is never taken for a label"),
        ({"input": ["phi=1"]}, "no input phi, but has z, psi"),
        ({"input": ["psi=high"]}, "takes numbers of the type float32"),
        ({"input": ["psi=nan"]}, "takes numbers of the type float32"),
        ({"input": ["psi=1,2"]}, "2 values don't fill it"),
        ({"input": ["psi=1", "psi=2"]}, "given twice"),
        ({"input": ["psi=1", "z=1"]}, "no free input"),
        ({"input": ["psi=0.0001"]}, "barely differ.*truncation is near 0"),
    ],
)
def test_a_wrong_input_is_named(read, saved, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(saved("float[n, 5] z, float[n, 1] psi", "x = Mul(z, psi)"), prior="normal", **options)


def test_rgba_is_laid_over_white(add, saved):
    colours, alpha = torch.tensor(np.tanh(NOISE @ WEIGHTS)).view(-1, 4, 8, 8).split(3, 1)
    expected = to_pixels(torch.lerp(torch.ones(()), colours, alpha / 2 + 0.5)).astype(int)
    assert np.abs(add(saved(colours=4), prior="normal").generate(NOISE) - expected).max() <= 1


def test_a_folder_from_before_fixed_inputs_keeps_its_float_label(saved, tmp_path):
    saved("float[n, 5] z, float[n, 1] y", "x = Add(z, y)").rename(tmp_path / "generator.onnx")
    (tmp_path / "model.json").write_text(
        '{"name": "old", "noise_dim": 5, "image_size": 32, "architecture": {"kind": "onnx", '
        '"output_range": "-1,1"}, "attributes": [{"name": "label", "values": ["a", "b"]}]}'
    )
    latents = np.hstack([NOISE, [[0, 1]] * 3]).astype(np.float32)
    assert_draws(pbig.Model.load(tmp_path), NOISE + 1, latents)


def save_apart(folder, location):
    """With no `location`, each tensor has a file of its own."""
    (folder / (location or "x")).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        graph(),
        folder / "model.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=bool(location),
        location=location,
        size_threshold=0,
    )


@pytest.mark.parametrize("location", ["model.onnx.data", "weights.bin", "data/all", None])
def test_external_data_in_a_folder_and_on_the_hub(add, tmp_path, monkeypatch, location):
    save_apart((repository := tmp_path / "repository") / "onnx", location)
    (repository / "notes.txt").write_text("Not needed.")
    names = [p.relative_to(repository).as_posix() for p in repository.rglob("*") if p.is_file()]

    def download(_, name, revision):
        """Leaves a link to a file that is named by its hash, as the hub's cache does."""
        content, link = (repository / name).read_bytes(), tmp_path / "cache/snapshots/main" / name
        (blob := tmp_path / "cache" / hashlib.sha1(content).hexdigest()).parent.mkdir(exist_ok=True)
        if not link.exists():
            blob.write_bytes(content)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(blob)
        return link

    monkeypatch.setattr(sources, "list_repo_files", lambda _, revision: names)
    monkeypatch.setattr(sources, "hf_hub_download", download)
    for source in (repository, "hf://team/generator"):
        assert_draws(add(source, prior="normal"), NOISE)
    assert not (tmp_path / "cache/snapshots/main/notes.txt").exists()


def test_external_data_that_is_lost_short_or_elsewhere(read, tmp_path):
    save_apart(folder := tmp_path / "model", "weights")
    path, data = folder / "model.onnx", folder / "weights"
    data.write_bytes(data.read_bytes()[:100])
    with pytest.raises(InvalidInputError, match=r"holds the weights of model\.onnx, is cut short"):
        read(path, prior="normal")
    data.rename(tmp_path / "weights")
    with pytest.raises(InvalidInputError, match="in weights, which isn't beside it"):
        read(path, prior="normal")
    data.symlink_to(tmp_path / "weights")
    with pytest.raises(InvalidInputError, match="leads out of the folder"):
        read(path, prior="normal")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[-1].external_data[0].value = "../weights"
    del model.graph.initializer[:-1]
    path.write_bytes(model.SerializeToString())
    with pytest.raises(InvalidInputError, match="outside its folder"):
        read(path, prior="normal")
