"""Completions over HTTP, from a real generator."""

import json

import httpx
import pytest

from pbig.artifacts import layout
from pbig.models.catalog import Catalog
from pbig.runtime.settings import Settings

CAPTIONS = {"a red block": 3, "a red <b>ball</b>": 1, "a blue block": 2}


@pytest.fixture
def catalog(home):
    return Catalog(Settings(home=home))


def ask(http, text, model="text", **more):
    body, headers = json.dumps({"text": text} | more), {"Content-Type": "application/json"}
    return http.post(f"/v1/models/{model}/completions", content=body, headers=headers)


def completions(http, text, model="text", **more):
    return ask(http, text, model, **more).raise_for_status().json()["completions"]


def flags(http, flag):
    return {model["name"]: model[flag] for model in http.get("/v1/models").json()["models"]}


def test_a_publication_and_a_rollback_take_effect_at_once(http, orchestrator, publish_captions):
    assert (completions(http, "a r"), flags(http, "completions")["text"]) == ([], False)
    first = publish_captions(CAPTIONS)
    with httpx.Client(base_url=orchestrator.url) as anybody:
        assert completions(anybody, "a red b", limit=1) == ["a red block"]
    assert completions(http, "a red <") == ["a red <b>ball</b>"]
    assert flags(http, "completions")["text"]
    assert flags(http, "interview")["faces"]
    assert (completions(http, "a r", "faces"), flags(http, "completions")["faces"]) == ([], False)

    second, path = publish_captions({"a round block": 1}), "/v1/models/text/caption-generators"
    assert completions(http, "a round b") == ["a round block"]
    assert http.post(f"{path}/rollback", json={"id": second}).json()["current"] == first
    assert completions(http, "a red b", limit=1) == ["a red block"]
    http.post(f"{path}/rollback", json={"id": first}).raise_for_status()
    assert completions(http, "a r") == []
    http.post(f"{path}/reinstate", json={"id": second}).raise_for_status()
    assert completions(http, "a round b") == ["a round block"]


def test_bad_text_gets_no_completions_and_no_error(http, publish_captions):
    publish_captions(CAPTIONS)
    for text in ("", "  ", "a " * 30_000, "ein roter bl", "赤い", "a \ud800", "a\0", "a\x1b r"):
        assert completions(http, text) == []


def test_a_bad_request_is_refused(http):
    assert [ask(http, "a", "faces", limit=n).status_code for n in (0, 21)] == [422, 422]
    assert ask(http, None, "faces").status_code == 422
    for name in ("nobody", "%2E%2E", "x" * 5000, "%00", "%ED%A0%80"):
        assert ask(http, "a", name).status_code == 404


def test_a_damaged_caption_generator_leaves_its_model_on_offer(http, catalog, publish_captions):
    id = publish_captions({"a damaged block": 1})
    catalog.artifacts.write(layout.learned("caption-generator", id), b"half a file")
    assert (completions(http, "a d"), flags(http, "completions")["text"]) == ([], False)
