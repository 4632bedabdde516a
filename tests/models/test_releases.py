"""Staging, warming, promoting, reverting and retiring a model, while a session goes on."""

import pytest

from pbig.errors import InvalidInputError
from pbig.models.catalog import Catalog
from tests.support.client import Session, assert_problem
from tests.support.processes import Service, operator, run_pbig


def test_the_whole_procedure(tmp_path, variant, faces, start_orchestrator, reward):
    with Service("generator", tmp_path) as generator:

        def models(*command):
            result = run_pbig(tmp_path, "models", *command, generator_target=generator.target)
            assert result.returncode == 0, result.stderr
            return result.stdout

        def offered():
            return [model["version"] for model in http.get("/v1/models").json()["models"]]

        with (
            start_orchestrator(generator_target=generator.ready().target) as service,
            operator(service.url) as http,
        ):
            old, first = faces.folder.version, Session(http)
            new = (
                models("add", "faces", variant, "--stage", "--no-embedding").split()[-1].strip(".")
            )
            assert offered() == [old]
            assert f"{new} is warm on {generator.target}" in models("warm", "faces")
            models("promote", "faces")
            assert offered() == [new]
            second = Session(http)  # With no embedding.
            models("revert", "faces")
            assert offered() == [old]
            models("retire", "faces")
            assert_problem(http.post("/v1/sessions", json={"model": "faces"}), 404, "unknown model")
            for session in (first, second):
                assert session.pixels(session.answer(0)["estimate"]["image"]).any()
            models("revert", "faces")
            assert offered() == [old]


@pytest.mark.parametrize(("step", "cause"), [("promote", "no staged"), ("revert", "no earlier")])
def test_a_step_with_nothing_to_act_on_is_refused(tmp_path, step, cause):
    with pytest.raises(InvalidInputError, match=cause):
        getattr(Catalog(tmp_path), step)("faces")


def test_a_name_as_the_first_release_stored_it(tmp_path, faces):
    catalog = Catalog(tmp_path)
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "old.json").write_text(
        f'{{"format":1,"version":"{faces.folder.version}"}}'
    )
    assert catalog.named("old").version == faces.folder.version
