"""One suite for artifacts in a folder, on S3, and on fsspec's other file systems."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from pbig.artifacts import layout
from pbig.artifacts.store import open_artifacts
from pbig.artifacts.workspace import Workspace, jobs_with_files
from pbig.errors import InvalidInputError, NotFoundError
from pbig.models.releases import Releases
from pbig.runtime.settings import Settings

FOLDER = layout.model("a" * 32)


@pytest.fixture(
    params=["{tmp}/else where", "file://{tmp}/x", "dir://x::file://{tmp}", "memory://{id}", "s3"]
)
def url(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("s3").new_url()
    return request.param.format(tmp=tmp_path, id=secrets.token_hex(4))


@pytest.fixture
def artifacts(url, tmp_path):
    return open_artifacts(Settings(home=tmp_path / "a [home]", artifacts=url))


def test_files_are_written_listed_and_removed(artifacts):
    for key in ("a/b/one", "a/b/two", "a/three"):
        artifacts.write(key, key.encode())
    assert (artifacts.read("a/b/one"), sorted(artifacts.names("a"))) == (b"a/b/one", ["b", "three"])
    assert sorted(artifacts.files()) == ["a/b/one", "a/b/two", "a/three"]
    for _ in range(2):
        artifacts.remove_folder("a/b")
        artifacts.remove("a/three")
    assert (artifacts.files(), artifacts.names("a/b")) == ({}, [])
    with pytest.raises(FileNotFoundError):
        artifacts.read("a/three")


def test_removing_a_folder_spares_the_keys_that_only_begin_like_it(artifacts):
    for key in ("a/id/3.gz", "a/id.gz", "a/idle/4.gz"):
        artifacts.write(key, b"log")
    artifacts.remove_folder("a/id")
    assert sorted(artifacts.files("a")) == ["id.gz", "idle/4.gz"]


def test_any_file_name_is_only_a_name(artifacts, tmp_path):
    name = "é [1] *+%20#&.pt"
    (file := tmp_path / "file").write_bytes(b"weights")
    artifacts.copy_in(f"sources/{name}", file)
    assert (list(artifacts.files("sources")), artifacts.names("sources")) == ([name], [name])
    assert (artifacts.on_disk("sources", [name], tmp_path / "to") / name).read_bytes() == b"weights"


def test_a_file_is_created_once(artifacts):
    artifacts.create("a/1", b"first")
    with pytest.raises(FileExistsError):
        artifacts.create("a/1", b"second")
    assert (artifacts.read("a/1"), list(artifacts.files())) == (b"first", ["a/1"])


@pytest.mark.parametrize("url", ["{tmp}/folder", "s3"], indirect=True)
def test_changes_to_a_release_at_once_lose_none(artifacts, monkeypatch):
    monkeypatch.setattr("pbig.artifacts.revisions.FRESH_SECONDS", 0)
    ids = [str(i) for i in range(8)]

    def offer(id):
        Releases(artifacts).of_name("mine").update(lambda release: release.offering(id))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(offer, ids))
    assert sorted(e.id for e in Releases(artifacts).of_name("mine").read().history) == sorted(ids)


def test_a_job_finds_its_checkpoint_from_another_home(artifacts, tmp_path):
    artifacts.write("jobs/1/answers", b"given")
    first, second = (Workspace(artifacts, tmp_path / home, "1") for home in "ab")
    first.pull()
    for step in (b"50", b"100"):
        (first.path / "checkpoint").write_bytes(step)
        first.push()
    second.pull()
    found = {file.name: file.read_bytes() for file in second.path.iterdir()}
    assert found == {"answers": b"given", "checkpoint": b"100"}

    artifacts.remove("jobs/1/answers")  # An erasure, which no upload may undo.
    second.push()
    assert list(artifacts.files()) == ["jobs/1/checkpoint"]
    second.remove()
    assert (artifacts.files(), jobs_with_files(artifacts, tmp_path / "b")) == ({}, set())


def test_a_folder_is_whole_or_absent(artifacts, tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in (FOLDER.last, "weights"):
        (source / name).write_text(name)
    with pytest.raises(FileNotFoundError):
        artifacts.publish(FOLDER, [source / FOLDER.last, source / "weights", source / "missing"])
    with pytest.raises(FileNotFoundError):
        artifacts.fetch(FOLDER)
    artifacts.publish(FOLDER, source.iterdir())
    fetched = {file.name: file.read_text() for file in artifacts.fetch(FOLDER).path.iterdir()}
    assert fetched == {FOLDER.last: FOLDER.last, "weights": "weights"}


@pytest.mark.parametrize("key_of", [layout.model, layout.dataset, layout.target])
def test_an_id_is_never_a_path(key_of):
    with pytest.raises(NotFoundError):
        key_of("../" + "a" * 29)


def test_an_unknown_protocol_is_named_without_its_password(tmp_path):
    with pytest.raises(InvalidInputError, match=r"PBIG_ARTIFACTS: .*nowhere") as raised:
        open_artifacts(Settings(home=tmp_path, artifacts="nowhere://me:secret@host/x"))
    assert "secret" not in str(raised.value)
