"""How simulated people see and answer."""

from collections import Counter

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torchvision.models import mobilenet_v2

from pbig.errors import InvalidInputError
from pbig.evaluation.calibration import calibrate, fit_slope
from pbig.evaluation.judges import load_judge, relative_distances, term_distances
from pbig.evaluation.people import PEOPLE, CalibratedPerson, PersonSpec
from pbig.evaluation.person import answer, chances
from pbig.search.parts import Part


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


def test_a_calibrated_persons_chances():
    odds = chances(CalibratedPerson(), np.array([0.5, 1, 1]), slope=3)
    assert odds == pytest.approx([0.94 * 0.8 + 0.02, 0.114, 0.114, 0, 0])
    assert chances(CalibratedPerson(), np.array([0, 1]), 1000)[:2] == pytest.approx([0.97, 0.03])


@pytest.mark.parametrize(
    ("distances", "equal", "neither"),
    [([0.3, 0.3], 1 / 3, 0), ([0.1, 0.6], 0, 0), ([0.95, 0.95], 1 / 4, 1 / 4), ([2, 3], 0, 1)],
)
def test_when_an_undecided_person_gives_a_verdict(distances, equal, neither):
    person = PEOPLE["undecided"].model_copy(update={"mistakes": 0})
    assert chances(person, np.array(distances), 12)[2:] == pytest.approx([equal, neither], abs=1e-3)


@pytest.mark.parametrize("kind", ["calibrated", "worse"])
def test_two_answers_to_a_new_triplet_agree_as_often_as_asked(faces, kind):
    judge, person, rng = load_judge("colour"), PEOPLE[kind], np.random.default_rng(1)
    seen = judge.see(faces.generate(faces.space.sample(80, rng)))
    distances = relative_distances(seen, seen, calibrate(faces, judge))
    slope, triplets = fit_slope(faces, judge, person), (rng.permutation(80) for _ in range(3000))
    agreed = [np.sum(chances(person, distances[t[0], t[1:3]], slope) ** 2) for t in triplets]
    assert np.mean(agreed) == pytest.approx(person.agreement, abs=0.025)


def test_a_part_is_judged_inside_its_boxes():
    top, judge = Part(name="top", boxes=[(0, 0, 1, 0.25)]), load_judge("colour")
    pictures = np.zeros((3, 64, 64, 3), np.uint8)
    pictures[1, 16:, :, 0] = pictures[2, :16, :, 0] = 255
    whole, inside = (term_distances(*[judge.see(pictures, part)] * 2)[0] for part in (None, top))
    assert (whole[1] > whole[2]).all()
    assert not inside[1].any()
    np.testing.assert_allclose(inside[2], 4 * whole[2], rtol=1e-5)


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


def test_a_networks_gram_matrices_see_only_the_part(tmp_path):
    torch.save(narrow_vgg((2, 2, 3, 3, 3)).state_dict(), tmp_path / "vgg.pth")
    judge = load_judge("vgg16", None, tmp_path / "vgg.pth")
    pixels = (
        np.random.default_rng(0).integers(256, size=(1, 64, 64, 3), dtype=np.uint8).repeat(2, 0)
    )
    pixels[1, :, 48:] = 0
    left, right = (Part(name="side", boxes=[(x, 0, x + 0.3, 1)]) for x in (0, 0.7))
    grams = [term_distances(*[judge.see(pixels, part)] * 2)[0, 1, 2:] for part in (left, right)]
    assert grams[0].max() < 1e-4 * grams[1].min()


def test_mobilenet_computes_what_torchvisions_does(tmp_path):
    torch.manual_seed(0)
    network, state, maps = mobilenet_v2().features[:14].requires_grad_(False), {}, {}
    for _ in range(40):  # The norms' statistics settle, so that the maps don't fade.
        network(torch.randn(2, 3, 32, 32))
    names = [
        ("conv_stem", "bn1"),
        *((f"blocks.0.0.conv_{k}", f"blocks.0.0.bn{n}") for n, k in ((1, "dw"), (2, "pw"))),
    ]
    names += [
        (f"blocks.{stage}.{i}.conv_{kind}", f"blocks.{stage}.{i}.bn{n}")
        for stage, count in enumerate((2, 3, 4, 3), 1)
        for i in range(count)
        for n, kind in enumerate(("pw", "dw", "pwl"), 1)
    ]
    layers = [m for m in network.modules() if isinstance(m, nn.Conv2d | nn.BatchNorm2d)]
    for name, layer in zip(np.ravel(names), layers, strict=True):
        state |= layer.state_dict(prefix=f"{name}.")
    save_file(state, path := tmp_path / "mobilenet.safetensors")
    for i in (3, 13):
        network[i].conv[1].register_forward_hook(lambda _, __, out, i=i: maps.update({i: out}))
    pixels = np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8)
    normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    network.eval()(torch.tensor(normalised).float().permute(0, 3, 1, 2))

    seen = load_judge("mobilenet", None, path).see(pixels)
    for term, expected in zip(seen, maps.values(), strict=False):
        np.testing.assert_allclose(term, expected.flatten(1), atol=1e-3)
        assert expected.std() > 0.01
    del state["blocks.4.2.bn3.bias"]
    save_file(state, path := tmp_path / "other.safetensors")
    with pytest.raises(InvalidInputError, match="isn't a MobileNetV2"):
        load_judge("mobilenet", None, path)
