"""One suite for artifacts in a folder, and on fsspec's other file systems."""

import secrets

import pytest

from pbig.artifacts import layout
from pbig.artifacts.store import open_artifacts
from pbig.errors import InvalidInputError, NotFoundError
from pbig.runtime.settings import Settings
from tests.support.client import Session, assert_problem
from tests.support.processes import Redis, Up, eventually, operator, run_pbig
from tests.support.studies import Study, upload

FOLDER = layout.model("a" * 32)


@pytest.fixture(
    params=[None, "{tmp}/else where", "file://{tmp}/x", "dir://x::file://{tmp}", "memory://{id}"]
)
def artifacts(request, tmp_path):
    url = request.param and request.param.format(tmp=tmp_path, id=secrets.token_hex(4))
    return open_artifacts(Settings(home=tmp_path / "a [home]", artifacts=url))


def test_files_are_written_listed_and_removed(artifacts):
    for key in ("a/b/one", "a/b/two", "a/three"):
        artifacts.write(key, key.encode())
    assert (artifacts.read("a/b/one"), sorted(artifacts.names("a"))) == (b"a/b/one", ["b", "three"])
    assert sorted(artifacts.all_keys()) == ["a/b/one", "a/b/two", "a/three"]
    for _ in range(2):
        artifacts.remove_folder("a/b")
        artifacts.remove("a/three")
    assert (list(artifacts.all_keys()), artifacts.names("a/b")) == ([], [])
    with pytest.raises(FileNotFoundError):
        artifacts.read("a/three")


def test_a_folder_is_whole_or_absent(artifacts, tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in (FOLDER.last, "weights"):
        (source / name).write_text(name)
    with pytest.raises(FileNotFoundError):
        artifacts.publish(FOLDER, [source / FOLDER.last, source / "weights", source / "missing"])
    with pytest.raises(FileNotFoundError):
        artifacts.fetch(FOLDER)
    artifacts.publish(FOLDER, source.iterdir())
    fetched = {file.name: file.read_text() for file in artifacts.fetch(FOLDER).iterdir()}
    assert fetched == {FOLDER.last: FOLDER.last, "weights": "weights"}


@pytest.mark.parametrize("key_of", [layout.model, layout.dataset, layout.target])
def test_an_id_is_never_a_path(key_of):
    with pytest.raises(NotFoundError):
        key_of("../" + "a" * 29)


def test_an_unknown_protocol_is_named_without_its_password(tmp_path):
    with pytest.raises(InvalidInputError, match=r"PBIG_ARTIFACTS: .*nowhere") as raised:
        open_artifacts(Settings(home=tmp_path, artifacts="nowhere://me:secret@host/x"))
    assert "secret" not in str(raised.value)


def test_the_product_runs_on_a_url_and_its_backup_restores_to_a_folder(tmp_path, variant):
    """fsspec's `dir` file system takes the same way through the code as an object store does."""
    home, bucket, backup = tmp_path / "home", tmp_path / "bucket", tmp_path / "backup.zip"
    with Redis(tmp_path / "redis") as redis:
        settings = {"artifacts": f"dir://bucket::file://{tmp_path}", "redis_url": redis.url}
        with Up(home, **settings) as up, operator(up.ready().url) as http:
            added = run_pbig(home, "models", "add", "mine", variant, "--no-embedding", **settings)
            assert added.returncode == 0, added.stderr
            kept, erased = Session(http, model="mine"), Session(http)
            for session in (kept, erased):
                session.answer(0)
                session.do("finish")
            eventually(lambda: len(redis.client.keys("pbig:record:archived:*")) == 2)
            erased.delete()
            study = Study(http, pictures=[upload(http, "red")])
            assert run_pbig(home, "export", "--store", backup, **settings).returncode == 0
    assert not (home / "artifacts").exists()
    assert [file.name for file in bucket.glob("sessions/*/*")] == [f"{kept.view['id']}.jsonl.gz"]

    (other := tmp_path / "other").mkdir()
    assert run_pbig(other, "import", backup).returncode == 0
    with Up(other) as up, operator(up.ready().url) as http:
        kept.http = erased.http = study.http = http
        assert kept.pixels(kept.get().json()["result"]["image"]).any()
        assert_problem(erased.get(), 404, "deleted")
        person = study.join()
        assert person.pixels(person.view["target"]["image"])[0, 0].argmax() == 0
