"""How simulated people see and answer."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn

from pbig.errors import InvalidInputError
from pbig.evaluation.judges import load_judge, relative_distances, term_distances
from pbig.evaluation.person import answer
from pbig.evaluation.protocol import PersonSpec
from pbig.evaluation.trial import calibrate


@pytest.mark.parametrize(
    ("distances", "expected"),
    [
        ([0.7, 0.6], 1),
        ([0.9, 1.3], 0),
        ([0.70, 0.73], "equal"),
        ([0.94, 0.97], "equal"),
        ([0.96, 0.97], "neither"),
        ([0.96, 1.5], "neither"),
        ([0.73, 0.70, 0.76], 1),
    ],
)
def test_the_thresholds(distances, expected):
    assert answer(PersonSpec(mistakes=0), np.array(distances), np.random.default_rng(0)) == expected


def test_one_answer_in_twenty_is_random():
    rng = np.random.default_rng(0)
    counts = Counter(answer(PersonSpec(), np.array([0.5, 0.9]), rng) for _ in range(20_000))
    assert [counts[wrong] for wrong in (1, "equal", "neither")] == pytest.approx([250] * 3, rel=0.2)


@pytest.mark.parametrize("name", ["colour", "edges"])
def test_random_pictures_are_one_apart(faces, name):
    judge = load_judge(name)
    seen = judge.see(faces.generate(faces.space.sample(40, np.random.default_rng(1))))
    distances = relative_distances(seen, seen, calibrate(faces, judge))
    assert distances[np.triu_indices(40, 1)].mean() == pytest.approx(1, abs=0.12)
    assert not distances.diagonal().any()


def test_the_two_simple_judges_see_differently():
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[np.arange(64) % 4 < 2, :, 0] = 255
    recoloured, turned = stripes[..., ::-1], stripes.transpose(1, 0, 2)
    for name, nearer in (("colour", 1), ("edges", 0)):
        judge = load_judge(name)
        terms = term_distances(judge.see(stripes[None]), judge.see(np.stack([recoloured, turned])))
        assert terms.mean(-1).argmin() == nearer


def narrow_vgg(convolutions):
    torch.manual_seed(0)
    layers, inputs = [], 3
    for count in convolutions:
        for _ in range(count):
            layers += [nn.Conv2d(inputs, inputs := 6, 3, padding=1), nn.ReLU()]
            nn.init.kaiming_normal_(layers[-2].weight)
        layers.append(nn.MaxPool2d(2))
    return nn.ModuleDict({"features": nn.Sequential(*layers)}).requires_grad_(False)


@pytest.mark.parametrize(
    ("name", "convolutions", "relu2", "relu3", "relu5"),
    [("vgg16", (2, 2, 3, 3, 3), 8, 15, 29), ("vgg19", (2, 2, 4, 4, 4), 8, 17, 35)],
)
def test_vgg_terms_come_from_the_papers_layers(tmp_path, name, convolutions, relu2, relu3, relu5):
    network = narrow_vgg(convolutions)
    torch.save(network.state_dict(), tmp_path / "vgg.pth")
    pixels = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]

    def at(layer):
        return network.features[: layer + 1](torch.tensor(normalised).float().permute(0, 3, 1, 2))

    def gram(x):
        return torch.einsum("nahw,nbhw->nab", x, x) / x[0, 0].numel()

    expected = [
        (x[0] - x[1]).abs().mean() for x in (at(relu3), at(relu5), gram(at(relu2)), gram(at(relu3)))
    ]
    seen = load_judge(name, None, tmp_path / "vgg.pth").see(pixels)
    np.testing.assert_allclose(term_distances(seen, seen)[0, 1], expected, rtol=1e-3)
    assert min(expected) > 0


@pytest.mark.parametrize(
    ("name", "convolutions"), [("vgg19", (2, 2, 3, 3, 3)), ("vgg16", (2, 2, 4, 4, 4))]
)
def test_the_wrong_vgg_is_refused(tmp_path, name, convolutions):
    torch.save(narrow_vgg(convolutions).state_dict(), tmp_path / "vgg.pth")
    with pytest.raises(InvalidInputError, match=f"isn't a {name}"):
        load_judge(name, None, tmp_path / "vgg.pth")
