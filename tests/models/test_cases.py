"""Small files of kinds that people have reported."""

import numpy as np
import pytest

from tests.support.processes import CHECKOUT

CASES = CHECKOUT.parent / "shared/cases"


@pytest.mark.skipif(not CASES.exists(), reason="the cases aren't beside the checkout")
@pytest.mark.parametrize(
    ("name", "options", "side"),
    [
        ("lightning.ckpt", {}, 32),
        ("lightning.ckpt", {"generator_class": f"{CASES}/example_class.py:Generator"}, 32),
        ("last-layer-1x1.pth", {}, 32),
        ("example-class.pth", {"generator_class": f"{CASES}/example_class.py:Generator"}, 32),
        ("grey-stylegan2.pt", {}, 16),
        ("stale-batch-norm.pth", {}, 32),
        ("truncation-input.onnx", {"prior": "normal", "input": ["psi=0.7"]}, 32),
    ],
)
def test_each_draws_pictures_that_differ(add, name, options, side):
    model = add(CASES / name, **options)
    pictures = model.generate(model.space.sample(8, np.random.default_rng(0)))
    assert pictures.shape == (8, side, side, 3)
    assert pictures.std(0).mean() > 5
