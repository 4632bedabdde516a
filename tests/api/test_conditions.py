"""Texts, sketches and pictures, held fixed while a search settles the rest."""

import base64
import io

import numpy as np
import pytest
import torch

from pbig.models.folder_model import FolderModel
from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options
from tests.support.checkpoints import inputs, reference
from tests.support.client import Session, assert_problem
from tests.support.conditioned import block, colour_of, is_left
from tests.support.studies import Study


def encoded(picture):
    picture.save(file := io.BytesIO(), "png")
    return base64.b64encode(file.getvalue()).decode()


def everything_shown(session, answers=4):
    urls = []
    for i in range(answers):
        urls += [
            *session.view["query"]["images"],
            session.answer([0, "neither"][i % 2])["estimate"]["image"],
        ]
    return [session.pixels(url) for url in urls]


@pytest.mark.parametrize(("strategy", "colour"), [("ideal-point", "red"), ("pbig", "blue")])
def test_a_text_steers_every_picture(http, offer, conditioned, strategy, colour):
    model = offer(folder := conditioned("text"))
    session = Session(
        http, model=model, strategy=strategy, seed=0, condition={"text": f"just {colour} please"}
    )
    assert set(map(colour_of, everything_shown(session))) == {colour}
    latents = np.array([x for event in session.events("shown") for x in event["latents"]])
    assert np.ptp(latents[:, -folder.space.code_dim :], axis=0).max() == 0
    assert "just" not in session.get("/export").text


def test_without_a_text_the_search_covers_it(http, offer, conditioned):
    session = Session(http, model=offer(conditioned("text")), choices=9, seed=0)
    assert set(map(colour_of, everything_shown(session, 2))) == {"red", "blue"}


@pytest.mark.parametrize("left", [True, False])
@pytest.mark.parametrize(("kind", "outline"), [("edges", True), ("edges", False), ("image", False)])
def test_a_sketch_or_a_picture_steers_every_picture(http, offer, conditioned, kind, outline, left):
    condition = {"image": f"data:image/png;base64,{encoded(block('black', left, outline))}"}
    session = Session(http, model=offer(conditioned(kind)), seed=0, condition=condition)
    assert set(map(is_left, everything_shown(session, 2))) == {left}


def test_a_study_holds_its_text_for_targets_too(http, offer, conditioned):
    person = Study(
        http, model=offer(conditioned("text")), condition={"text": "one blue thing"}, seed=0
    ).join()
    assert colour_of(person.pixels(person.view["target"]["image"])) == "blue"
    assert set(map(colour_of, everything_shown(person, 2))) == {"blue"}


def test_a_stackgan_takes_its_captions_embedding(http, offer, tmp_path):
    torch.save(reference("stackgan")[0], tmp_path / "g.pth")
    folder, _ = import_model("birds", str(tmp_path / "g.pth"), Options(), tmp_path)
    vector = inputs(12)[0].numpy()
    session = Session(http, model=offer(folder), condition={"vector": vector.tolist()})
    session.answer(0)
    assert session.get("/export").json()["latent"][6:] == pytest.approx(
        FolderModel(folder).encode(vector), abs=2e-3
    )
    body = {"model": "birds", "condition": {"vector": [1, 2]}}
    assert_problem(http.post("/v1/sessions", json=body), 422, "must be 12 numbers")


@pytest.mark.parametrize(
    ("kind", "condition", "cause"),
    [
        ("text", {"text": " "}, "1 to 500 characters"),
        ("text", {"text": "a" * 501}, "1 to 500 characters"),
        ("text", {"text": [1]}, "must be text"),
        ("text", {"image": "AAAA"}, "unknown attribute 'image'"),
        ("edges", {"image": "é"}, "isn't base64"),
        ("edges", {"image": "AAAA"}, "isn't a JPEG"),
    ],
)
def test_a_wrong_condition(http, offer, conditioned, kind, condition, cause):
    body = {"model": offer(conditioned(kind)), "condition": condition}
    assert_problem(http.post("/v1/sessions", json=body), 422, cause)
