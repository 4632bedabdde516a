"""A text-to-image model, in the API and on the page."""

import pytest
from playwright.sync_api import expect

from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options
from tests.support import pipelines
from tests.support.client import Session, assert_problem
from tests.support.page import LEFT, PHONE, button, expect_answers, out_of_view, press


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pipelines.flux().save_pretrained(source := tmp_path_factory.mktemp("pipeline"))
    options = Options(steps=1, size=32)
    return import_model("painter", str(source), options, tmp_path_factory.mktemp("s"))[0]


@pytest.fixture
def painter(folder, offer):
    return offer(folder)


def test_the_api_needs_a_prompt_and_offers_no_start_from_a_picture(painter, http, session):
    models = {model["name"]: model for model in http.get("/v1/models").json()["models"]}
    offered = [models[painter][key] for key in ("condition", "samples", "can_start_from_picture")]
    assert offered == ["prompt", [], False]
    for text, cause in [(None, "give the condition"), ("\0", "prompt"), ("é" * 251, "502 bytes")]:
        reply = http.post("/v1/sessions", json={"model": painter, "condition": {"text": text}})
        assert_problem(reply, 422, cause)
    view = Session(http, model=painter, condition={"text": "un café ☕"}, parts=True).view
    assert (view["prompt"], view["parts"], session.view["prompt"]) == ("un café ☕", [], None)

    assert_problem(http.post(f"/v1/models/{painter}/projections"), 422, "can't start from a pic")
    study = {"name": "A", "model": painter, "mode": "free", "participants": 1, "answers": 2}
    study |= {"condition": {"text": "a cat"}, "arms": [{"name": "a", "aids": {"upload": True}}]}
    assert_problem(http.post("/v1/studies", json=study), 422, "arms.0.aids.upload")


def test_the_page_asks_for_the_prompt_and_shows_it_as_text(painter, open_page):
    page = open_page(**PHONE)
    expect(button(page, "Start from a picture")).to_be_visible()
    expect(field := page.get_by_label("What is in your picture?")).to_be_hidden()
    page.get_by_label(painter, exact=True).check(force=True)
    expect(button(page, "Start from a picture")).to_be_hidden()
    for text, fault in [(" ", "Describe your picture"), ("é" * 251, "502 bytes")]:
        field.fill(text)
        press(page, "Start")
        expect(page.locator("#prompt-note")).to_contain_text(fault)
        expect(field).to_be_focused()

    page.get_by_role("radio", name="2", exact=True).check()
    field.fill(prompt := "a <b>bold</b> cat " * 20)
    field.press("Enter")
    expect(page.locator("#search .prompt bdi")).to_have_text(prompt)
    press(page, LEFT)
    expect_answers(page, 1)
    assert out_of_view(page.locator("#search :is(.stage, .tools) button")) == []
