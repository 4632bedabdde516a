"""Staging, warming, promoting, reverting and retiring a model, while a session goes on."""

import pytest

from pbig.errors import FaultError, InvalidInputError
from pbig.models.catalog import Catalog
from pbig.models.releases import Origin, Release
from pbig.runtime.settings import Settings
from pbig_cli.running import running_generator
from tests.support.client import Session, assert_problem
from tests.support.processes import Service, Up, operator, run_pbig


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
            old, first = faces.version, Session(http)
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
        getattr(Catalog(Settings(home=tmp_path)), step)("faces")


def test_a_name_as_the_first_release_stored_it(tmp_path, faces):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "old.json").write_text(f'{{"format":1,"version":"{faces.version}"}}')
    catalog = Catalog(Settings(home=tmp_path))
    assert catalog.named("old").version == faces.version
    catalog.retire("old")
    assert "old" not in Catalog(Settings(home=tmp_path)).offered()

    elsewhere = Settings(home=tmp_path, artifacts=str(tmp_path / "somebody else's"))
    assert "old" not in Catalog(elsewhere).releases()


def test_a_damaged_revision_is_named_and_can_be_deleted(tmp_path, faces):
    catalog = Catalog(Settings(home=tmp_path))
    catalog.add("mine", faces.folder)
    (damaged := tmp_path / "artifacts/releases/mine/2.json").write_text("{")
    with pytest.raises(FaultError, match=f"{damaged} is damaged"):
        catalog.offered()
    damaged.unlink()
    assert catalog.offered()["mine"] == faces.version


def test_rollbacks_go_back_to_the_shipped_one_and_then_to_none():
    release = Release(version="shipped")
    for id in ("a", "b", "a"):
        release = release.offering(id, Origin(job=f"job of {id}"))
    with pytest.raises(InvalidInputError, match="current warm start first: a"):
        release.rolling_back("shipped", "warm start")
    for id, current in (("a", "b"), ("a", "b"), ("b", "shipped"), ("shipped", None)):
        release = release.rolling_back(id, "warm start")
        assert release.version == current
    history = release.reinstating("b", "warm start").history
    assert [(entry.id, entry.job, entry.rolled_back) for entry in history] == [
        ("shipped", None, True),
        ("a", "job of a", True),
        ("b", "job of b", False),
    ]


def test_warming_finds_the_generator_of_pbig_up(tmp_path, faces):
    with Up(tmp_path) as up:
        up.ready()
        result = run_pbig(tmp_path, "models", "warm", "faces")
        port = up.child("generator").environ()["PBIG_PORT"]
        assert result.stdout == f"Version {faces.version} is warm on 127.0.0.1:{port}.\n"
        up.kill()
    assert running_generator(tmp_path) is None
