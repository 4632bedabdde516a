"""`Model.complete`."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbig.errors import InvalidInputError
from pbig.models.captions.completer import Completer
from pbig.models.captions.completer_file import decode_completer, encode_completer
from pbig.models.captions.network import CaptionNetwork
from pbig.models.captions.text import split
from pbig.search.learned import LearnedArtifact
from pbig.training.captions.seqgan import Generator

CAPTIONS = {
    "A café in Paris, at night": 1,
    "a cat with a hat": 5,
    "a cat": 2,
    "a dog": 1,
    "papa": 1,
    "papá y mamá": 2,
    "赤い車": 1,
}


@pytest.fixture(scope="module", params=["prefix search", "generator"])
def model(request, faces):
    weights = {name: value.numpy() for name, value in Generator(4).state_dict().items()}
    network = CaptionNetwork(["a", "cat"], weights) if request.param == "generator" else None
    model = copy.copy(faces)
    model.learned = {"caption-generator": encode_completer(Completer.of(CAPTIONS, network), "v")}
    return model


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        ("a cat w", "a cat with a hat"),
        ("  A   CAT\u00a0W", "a cat with a hat"),
        ("a cat ", "a cat with a hat"),
        ("a cat", "a cat with a hat"),
        ("a cafe in p", "a café in Paris, at night"),
        ("a cafe\u0301 in paris,", "a café in Paris, at night"),
        ("papá ", "papá y mamá"),
        ("a dog wi", "a dog with"),  # No caption begins like this.
        ("赤", "赤い車"),
    ],
)
def test_text_is_completed_as_people_type_it(model, typed, wanted):
    assert wanted in model.complete(typed)


def test_the_likeliest_comes_first_and_a_finished_word_stays(model):
    assert model.complete("a ca", limit=1) == ["a cat"]
    assert "a cat" not in model.complete("A cat")
    assert all(each.startswith("papa ") for each in model.complete("papa "))


def test_an_unlikely_guess_fills_no_spare_place():
    completer = Completer.of({"ivory coast": 50, "cat": 1})
    assert completer.complete("ivory c", 5) == ["ivory coast"]
    assert completer.complete("ivory ca", 5) == ["ivory cat"]
    blocks = Completer.of({"a red block": 3, "a red ball": 1, "a blue block": 2})
    assert blocks.complete("a red b", 5) == ["a red block", "a red ball"]


@pytest.mark.parametrize(
    "text",
    ["", " \t", "a " * 40, "a" * 10**7, "un chat a", "кот", "a ca\ud800", "a\0", "\u0301", "a zz"],
    ids=lambda text: ascii(text[:9]),
)
def test_empty_long_or_foreign_text_gets_nothing(model, text):
    assert model.complete(text) == []


@given(st.lists(st.sampled_from(["a", "ca", "t", " ", " ", ",", "papa"]) | st.text(max_size=2)))
def test_completions_differ_and_have_only_the_captions_words(model, pieces):
    found = model.complete("".join(pieces), limit=20)
    assert len(set(found)) == len(found)
    assert set(split(" ".join(found).lower())) <= set(split(" ".join(CAPTIONS).lower()))


def test_a_model_without_captions_offers_none_and_a_wrong_call_is_refused(faces):
    assert faces.complete("a") == []
    for arguments in [(None,), (b"a",), ("a", 0), ("a", 21), ("a", 2.5)]:
        with pytest.raises(InvalidInputError):
            faces.complete(*arguments)


def test_a_damaged_file_is_refused(model):
    file = model.learned["caption-generator"].file.replace(b'"rows"', b'"rowz"')
    with pytest.raises(InvalidInputError, match="damaged"):
        decode_completer(LearnedArtifact("caption-generator", "v", file))
