"""`pbig sample --latent` draws each form in which a latent leaves pbig."""

import base64
import io
import json
import zipfile
from itertools import count

import numpy as np
import pytest
from typer.testing import CliRunner

from pbig import Model, Search
from pbig.errors import InvalidInputError
from pbig.models.catalog import Catalog
from pbig.models.folder import read_folder
from pbig.runtime.settings import Settings
from pbig_cli.main import app
from tests.support.client import Session, decode_png
from tests.support.pictures import TURNED_HEIC
from tests.support.studies import Study


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    monkeypatch.setenv("PBIG_HOME", str(tmp_path / "home"))
    return Catalog(Settings(home=tmp_path / "home"))


@pytest.fixture
def draw(tmp_path, catalog):
    """Gives the pictures by their numbers, and what the command printed as `draw.said`."""
    runs = count()

    def draw(content, *options, name="file.json", model="faces"):
        if content is not None:
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            (tmp_path / name).write_bytes(content)
        out = tmp_path / f"out{next(runs)}"
        arguments = ["sample", model, "--latent", tmp_path / name, "--out", out, *options]
        draw.said = (
            CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout
        )
        return {int(path.stem): decode_png(path.read_bytes()) for path in sorted(out.iterdir())}

    return draw


def assert_same(drawn, *expected):
    assert len(drawn) == len(expected)
    for picture, other in zip(drawn.values(), expected, strict=True):
        assert abs(picture - np.asarray(other, int)).max() <= 1


def test_a_history_and_the_queries_in_it(draw, session):
    first = [session.pixels(url) for url in session.view["query"]["images"]]
    session.answer(0)
    result = session.pixels(session.do("finish")["result"]["image"])
    history = session.get("/export").json()
    assert_same(draw(history), result)
    assert_same(draw(history, "--where", "role=choice", "--where", "event=1"), *first)
    assert_same(draw(history["latent"]), result)


def test_the_replies_for_a_mixture_and_a_heic_upload(draw, http, faces):
    sessions = [Session(http, seed=seed) for seed in range(2)]
    named = [{"id": s.do("finish")["id"], "token": s.token} for s in sessions]
    mixture = http.post("/v1/explore/interpolation", json={"sessions": named, "steps": 3}).json()
    files = [base64.b64decode(each["image"].partition(",")[2]) for each in mixture["pictures"]]
    assert_same(draw(mixture), *map(decode_png, files))
    reply = http.post("/v1/models/faces/projections", content=TURNED_HEIC).raise_for_status()
    assert_same(draw(reply.content), *faces.images(reply.json()["latent"]))


def test_a_studys_table_with_the_version_that_it_ran_on(
    draw, http, catalog, variant, faces, tmp_path
):
    study = Study(http, answers=2)
    person = study.join()
    for _ in range(2):
        person.answer(0)
    pictures = zipfile.ZipFile(io.BytesIO(study.get("/export", table="pictures").content))
    result = decode_png(pictures.read(f"results/{person.id}.png"))
    catalog.add("faces", read_folder(variant))
    for format in ("parquet", "csv", "jsonl"):
        table = study.get("/export", table="latents", format=format).content
        assert_same(draw(table, "--where", "role=result", name=f"latents.{format}"), result)
        assert faces.version in draw.said
        (tmp_path / "study.json").write_bytes(study.get("/export", table="study").content)
    assert list(draw(table)) == list(range(len(table.splitlines())))
    with pytest.raises(InvalidInputError, match="in its table `latents`"):
        draw(study.get("/export", table="answers").content)


def test_a_saved_search(draw, faces, tmp_path):
    search = Search(Model.load("faces", device="cpu"), seed=0, condition={"hair": "grey"})
    for _ in range(3):
        search.tell(query := search.ask(), 0)
    search.save(tmp_path / "file.json")
    assert_same(draw(None), search.estimate.image)
    assert_same(draw(None, "--where", "event=2", "--where", "role=choice"), *query.images)


def test_a_benchmarks_trial_with_its_version(draw, faces, catalog, variant, tmp_path):
    catalog.add("faces", read_folder(variant))
    latents = faces.space.sample(2, np.random.default_rng(0))
    (tmp_path / "trials").mkdir()
    (tmp_path / "results.json").write_text(json.dumps({"plan": {"model_version": faces.version}}))
    drawn = draw({"estimates": latents.tolist()}, name="trials/a.json")
    assert_same(drawn, *faces.generate(latents))
    assert faces.version in draw.said


def test_only_a_condition_changes_a_latent(draw, faces):
    latent = 3 * faces.space.given({"hair": "grey"}).sample(1, np.random.default_rng(0))
    file = {"model_version": faces.version, "latent": latent[0].tolist()}
    assert_same(draw(file), *faces.generate(latent))
    ginger = faces.space.given({"hair": "ginger"}).snap(latent.copy())
    assert_same(draw(file, "--condition", "hair=ginger"), *faces.generate(ginger))


def test_a_latent_of_another_model_is_refused(draw, catalog, variant, faces):
    catalog.add("other", other := read_folder(variant))
    latent = faces.space.sample(1, np.random.default_rng(0))[0].tolist()
    file = {"model_version": other.version, "latent": latent}
    with pytest.raises(InvalidInputError, match="from other, and not from the model faces"):
        draw(file)
    catalog.retire("other")
    assert_same(draw(file, model="other"), *faces.images(latent))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"latent": [0.5] * 7}, "has 7 values, and this model's have 40"),
        ({"latent": [0.5] * 40}, "isn't of this model"),
        ({"model_version": "0" * 32, "latent": []}, "isn't installed here"),
        ({"plan": {}}, "folder `trials`"),
        (b"", "holds no latents"),
        (b'{"latent": [0.1, ', "isn't a file of latents"),
        (b"PAR1 cut short", "isn't a file of latents"),
        (b"\xff\xd8\xff", "isn't a file of latents"),
    ],
)
def test_a_file_that_cannot_be_drawn_says_why(draw, tmp_path, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        draw(content)
    assert not (tmp_path / "out0").exists()
