"""A text-to-image pipeline, through the services."""

import json

import numpy as np
import pytest

import pbig
from pbig.models.folder_model import FolderModel
from pbig.models.images import encode_png
from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options
from pbig.search.prompts import read_prompt
from pbig.sessions import events
from pbig.studies.logs import begin_session
from pbig_orchestrator.sessions.proposer import Proposer
from tests.support import pipelines
from tests.support.client import Session, assert_problem
from tests.support.studies import Study

OPTIONS = {"seed": 3, "choices": 3, "condition": {"text": "a café"}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pipelines.stable_diffusion().save_pretrained(source := tmp_path_factory.mktemp("pipeline"))
    options = Options(steps=1, guidance=0)
    return import_model("prompted", str(source), options, tmp_path_factory.mktemp("built"))[0]


def test_a_session_shows_what_the_library_does_and_its_result_is_drawn_again(http, offer, folder):
    search = pbig.Search(model := FolderModel(folder), **OPTIONS)
    session = Session(http, model=offer(folder), **OPTIONS)
    for choice in (0, "equal", 2, "neither", 1):
        search.tell(search.ask(), choice)
        session.answer(choice)
        shown = [session.pixels(url) for url in session.view["query"]["images"]]
        np.testing.assert_array_equal(shown, np.stack(search.ask().images))
    latent = np.array(session.events("shown")[-1]["estimate"])
    assert read_prompt(model.space.code_of(latent)) == "a café"
    result = session.pixels(session.view["estimate"]["image"])
    np.testing.assert_array_equal(result, model.images(latent)[0])


def test_a_session_can_be_fine_tuned(http, offer, folder):
    session = Session(http, model=offer(folder), **OPTIONS)
    session.answer(0)
    session.do("refinements")
    assert session.do("adjust", picture=1, sliders=[0.5, -1])["answers"] == 2
    assert session.answer(1)["answers"] == 3
    session.do("undo")
    assert session.answer(2)["answers"] == 3
    steered = len(session.events("adjusted")[0]["latents"])
    assert [len(event["features"]) for event in session.events("shown")] == [0, 3, steered, 3, 3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "draws from a prompt"), ("a" * 80, "82 tokens, and the model reads 77")],
)
def test_a_session_needs_a_prompt_that_the_model_reads_whole(http, offer, folder, text, cause):
    reply = http.post("/v1/sessions", json={"model": offer(folder), "condition": {"text": text}})
    assert_problem(reply, 422, cause)


@pytest.mark.parametrize("mode", ["viewed", "shared"])
def test_a_study_can_use_it(http, offer, folder, mode):
    study = Study(http, model=offer(folder), mode=mode, condition=OPTIONS["condition"])
    person = study.join().complete()
    assert person.view["answers"] == 3
    rows = study.get("/export", table="latents", format="jsonl").text.splitlines()
    codes = [folder.space.code_of(json.loads(row)["latent"]) for row in rows]
    assert set(map(read_prompt, codes)) == {"a café"}


async def test_the_log_is_small_and_spares_a_rebuild_from_drawing(folder):
    model = FolderModel(folder)
    search, fetched = pbig.Search(model, **OPTIONS), []

    class Here:
        """The reward service and the image cache, in this process."""

        async def propose(self, step):
            (rebuilt := pbig.Search(model, **OPTIONS)).observe(step.history)
            assert all(told.features is not None for told in step.history)
            return rebuilt.propose(step.estimate, step.turn)

        async def image(self, caller, version, latent):
            fetched.append(latent)
            return encode_png(model.generate(latent[None])[0])

    pinned = {"model": "m", "model_version": "v", "strategy": search.strategy, "settings": {}}
    unused = {"token_hash": "", "has_discriminator": False, "warm_start": None}
    created = events.Created(space=search.space, choices=3, seed=3, **pinned, **unused)
    log = []
    for _ in range(4):
        session = begin_session("id", created)
        session.extend(map(session.codec.decode, log))
        shown = await Proposer(Here(), Here()).query(session)
        log += map(events.encode_event, [shown, events.Answered(query_id=shown.query_id, choice=0)])
    assert len(fetched) == 3 * 3
    assert max(map(len, log)) < 7000
