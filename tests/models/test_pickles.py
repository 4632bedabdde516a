"""Trusted pickles that name code which isn't installed, as training snapshots do."""

import importlib
import pickle
import sys

import pytest
import torch
from torch import nn

from pbig.errors import InvalidInputError
from tests.support import dcgans

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

# Like NVIDIA's, this loader runs the source that each pickled object carries, once for each source.
LOADER = """
import types
modules = {}
def _reconstruct_persistent_obj(meta):
    source = meta["module_src"]
    if source not in modules:
        modules[source] = types.ModuleType("carried")
        exec(source, vars(modules[source]))
    made = object.__new__(vars(modules[source])[meta["class_name"]])
    made.__setstate__(meta["state"])
    return made
"""
NETWORKS = """
import scipy.signal, scipy.optimize, torch
from torch_utils import ops

class Generator(torch.nn.Module):
    z_dim, c_dim, num_ws = 5, 0, 2
    def mapping(self, noise, label):
        return (noise + 1)[:, None].repeat(1, 2, 1)
    def synthesis(self, styles, noise_mode, force_fp32):
        return self.dense(styles[:, 1]).tanh().view(-1, 3, 8, 8)
"""
OPS = """
import torch
from pkg_resources import parse_version
assert parse_version(torch.__version__) >= parse_version("1.11.0a") > parse_version("1.9")
"""


@pytest.fixture
def code(tmp_path):
    (package := tmp_path / "code/torch_utils").mkdir(parents=True)
    for name, text in {"__init__": "", "persistence": LOADER, "ops": OPS}.items():
        (package / f"{name}.py").write_text(text)
    return package.parent


def snapshot(path, code, source=NETWORKS):
    """Gives the layer that its `G_ema` draws with."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(code)
        loader = importlib.import_module("torch_utils.persistence")

        class Carried:
            def __init__(self, source, **layers):
                state = vars(nn.ModuleDict(layers))
                self.meta = {"module_src": source, "class_name": "Generator", "state": state}

            def __reduce__(self):
                return loader._reconstruct_persistent_obj, (self.meta,)

        torch.manual_seed(0)
        live, average, critic = (nn.Linear(5, 192).requires_grad_(False) for _ in range(3))
        average.weight.mul_(3)
        content = {
            "G": Carried(source, dense=live),
            "D": Carried("import no_such_backbone", dense=critic),
            "G_ema": Carried(source, dense=average),
            "augment_pipe": Carried("import no_such_augmenter"),
        }
        path.write_bytes(pickle.dumps(content))
    del sys.modules["torch_utils"], sys.modules["torch_utils.persistence"]
    return average


def test_a_snapshot_needs_only_what_its_generator_draws_with(read, code, tmp_path):
    average, path = snapshot(tmp_path / "snapshot.pkl", code), list(sys.path)
    imported = read(tmp_path / "snapshot.pkl", trust=True, code=code)
    centre = imported.networks.generator(torch.zeros(1, 5), torch.zeros(1, 0))
    torch.testing.assert_close(centre.flatten(), average(torch.ones(5)).tanh(), atol=0.06, rtol=0)
    assert "Used `G_ema` of G, G_ema" in imported.origin
    assert sys.path == path
    assert "torch_utils" not in sys.modules


def test_what_a_snapshot_lacks_is_named(read, code, tmp_path):
    snapshot(path := tmp_path / "snapshot.pkl", code, f"import no_such_kernel\n{NETWORKS}")
    with pytest.raises(InvalidInputError, match="give --code, the folder of NVIDIA's repository"):
        read(path, trust=True)
    with pytest.raises(InvalidInputError, match=r"module no_such_kernel, which isn't in .*code"):
        read(path, trust=True, code=code)


def test_a_checkpoint_with_settings_of_a_missing_framework(read, tmp_path, monkeypatch):
    network = dcgans.trained(dcgans.example)
    with monkeypatch.context() as patch:
        settings = type("Settings", (dict,), {"__module__": "__main__"})
        patch.setattr("__main__.Settings", settings, raising=False)
        content = {"state_dict": network.state_dict(), "hyper_parameters": settings(rate=0.1)}
        torch.save(content, path := tmp_path / "last.ckpt")
    with pytest.raises(InvalidInputError, match="give --trust"):
        read(path)
    assert read(path, trust=True).manifest == read(network.state_dict()).manifest


def test_a_whole_network_from_a_script_gives_its_weights_to_a_class(read, tmp_path, monkeypatch):
    network, noise = dcgans.trained(dcgans.example), dcgans.normal(2)
    expected = network(noise)
    with monkeypatch.context() as patch:
        network.__class__ = type("Generator", (dcgans.Stack,), {"__module__": "__main__"})
        patch.setattr("__main__.Generator", type(network), raising=False)
        torch.save(network, path := tmp_path / "whole.pt")
    options = {"trust": True, "prior": "normal", "noise_dim": dcgans.NOISE_DIM}
    with pytest.raises(InvalidInputError, match=r"the class Generator from the script.*--class"):
        read(path, **options)
    imported = read(path, **options, generator_class="tests.support.dcgans:example")
    torch.testing.assert_close(imported.networks.generator(noise, torch.zeros(2, 0)), expected)
