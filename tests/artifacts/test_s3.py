"""What only a bucket does: keep versions, refuse us, be asked too often, and lose a reply."""

import asyncio
import sys
import threading
from types import SimpleNamespace

import pytest
from fsspec.asyn import sync_wrapper

from pbig.artifacts import revisions
from pbig.artifacts.store import open_artifacts
from pbig.errors import FaultError, InvalidInputError, UnavailableError
from pbig.jobs.records import TrainingJob
from pbig.jobs.store import JobStore
from pbig.models.catalog import Catalog
from pbig.models.releases import Release, Releases
from pbig.runtime.files import write_atomically
from pbig.runtime.settings import Settings
from pbig.store.sqlite import SqliteStore
from pbig_worker import runner, tasks
from pbig_worker.settings import WorkerSettings
from tests.support.s3 import forget_clients


@pytest.fixture(autouse=True)
def no_waiting_for_readers(monkeypatch):
    monkeypatch.setattr(revisions, "FRESH_SECONDS", 0)


@pytest.fixture
def artifacts(s3, tmp_path):
    return open_artifacts(Settings(home=tmp_path, artifacts=s3.new_url()))


@pytest.fixture
def intercept(s3, monkeypatch):
    """Passes each of s3fs's requests through `handler(send, operation, parameters)`."""
    from s3fs import S3FileSystem

    real = S3FileSystem._call_s3

    def install(handler):
        async def call(system, operation, *arguments, **parameters):
            return await handler(
                lambda: real(system, operation, *arguments, **parameters), operation, parameters
            )

        monkeypatch.setattr(S3FileSystem, "_call_s3", call)
        monkeypatch.setattr(S3FileSystem, "call_s3", sync_wrapper(call))

    return install


def test_removal_leaves_no_version_in_a_bucket_that_keeps_them(s3, tmp_path):
    s3.client.create_bucket(Bucket="versioned")
    s3.client.put_bucket_versioning(
        Bucket="versioned", VersioningConfiguration={"Status": "Enabled"}
    )
    artifacts = open_artifacts(Settings(home=tmp_path, artifacts="s3://versioned"))
    for key in ("a/id/3.gz", "a/id/4.gz", "a/id.gz", "a/id.gz", "a/id.gz2"):
        artifacts.write(key, b"log")
    s3.client.delete_object(Bucket="versioned", Key="a/id/3.gz")  # A removal that was cut short.
    artifacts.remove_folder("a/id")
    assert artifacts.read("a/id.gz") == b"log"
    artifacts.remove("a/id.gz")
    left = s3.client.list_object_versions(Bucket="versioned")
    assert [v["Key"] for v in left["Versions"] if not v["Key"].endswith("/")] == ["a/id.gz2"]
    assert not left.get("DeleteMarkers")


def test_a_listing_goes_on_past_its_first_page(artifacts, intercept):
    async def two_a_page(send, operation, parameters):
        if operation == "list_objects_v2":
            parameters["MaxKeys"] = 2
            pages.append(parameters)
        return await send()

    pages = []
    for name in "abcde":
        artifacts.write(f"folder/{name}", b"x")
    intercept(two_a_page)
    assert artifacts.names("folder") == list(artifacts.files("folder")) == list("abcde")
    assert len(pages) == 6


def test_a_large_file_goes_in_parts(artifacts, tmp_path):
    (file := tmp_path / "large").write_bytes(data := bytes(range(256)) * (33 << 12))
    artifacts.copy_in("large", file)
    assert artifacts.files()["large"].strip('"').endswith("-3")
    with artifacts.open("large") as copy:
        assert copy.read() == data


def test_listing_models_again_makes_no_call(s3, tmp_path, faces, intercept, monkeypatch):
    async def count(send, operation, parameters):
        calls.append(operation)
        return await send()

    def listed():
        return catalog.offered(), catalog.current_id("embedding", faces.version)

    catalog, calls = Catalog(Settings(home=tmp_path, artifacts=s3.new_url())), []
    monkeypatch.setattr(revisions, "FRESH_SECONDS", 600)
    intercept(count)
    first = listed()
    assert calls.count("list_objects_v2") == 1
    calls.clear()
    assert ([listed() for _ in range(50)], calls) == ([first] * 50, [])


def test_the_first_listing_after_an_outage_is_fresh(artifacts, s3, monkeypatch):
    clock = SimpleNamespace(now=1)
    for module in ("pbig.artifacts.revisions", "pbig.artifacts.s3"):
        monkeypatch.setattr(f"{module}.time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(revisions, "FRESH_SECONDS", 600)
    records = revisions.Revisions(artifacts)
    records.write("old", b"1")
    assert records.recent_names() == ["old"]
    with s3.relay.down():
        clock.now += 601
        assert records.recent_names() == ["old"]
    clock.now += 6000
    records.write("new", b"1")
    assert sorted(records.recent_names()) == ["new", "old"]


def test_a_change_whose_reply_is_lost_is_made_once(artifacts, intercept):
    async def twice(send, operation, parameters):
        if operation == "put_object":
            await send()
        return await send()

    file = Releases(artifacts).of_name("mine")
    file.update(lambda _: Release(version="c", earlier=["a", "b"]))
    intercept(twice)
    assert file.update(Release.reverted).version == file.read().version == "b"


def test_a_server_without_conditional_writes_is_refused(artifacts, intercept):
    async def ignoring(send, operation, parameters):
        parameters.pop("IfNoneMatch", None)
        return await send()

    intercept(ignoring)
    with pytest.raises(FaultError, match="ignores If-None-Match"):
        Releases(artifacts).of_name("mine").update(lambda release: release.offering("a"))
    assert not artifacts.files()


async def test_a_job_waits_out_an_outage_and_keeps_its_checkpoint(s3, tmp_path, faces, monkeypatch):
    def train(spec, folder, settings, report):
        found.append((folder / "checkpoint").exists())
        write_atomically(folder / "checkpoint", b"step 50")
        trained.set()
        down.wait()
        return tasks.Outcome("added", {"model_version": Catalog(settings).store(faces.folder)})

    found, trained, down = [], threading.Event(), threading.Event()
    monkeypatch.setattr(tasks, "_training", train)
    settings = WorkerSettings(home=tmp_path, artifacts=s3.new_url(), lease_seconds=1)
    jobs = JobStore(store := SqliteStore.open(tmp_path / "store.sqlite3"))
    id = (await jobs.submit(TrainingJob(name="mine", dataset="0" * 32))).id
    running = asyncio.create_task(runner.run_job(id, store, settings, threading.Event()))
    await asyncio.to_thread(trained.wait, 60)
    with s3.relay.down():
        down.set()
        while "waiting: the artifacts are unavailable" not in (await jobs.get(id)).message:
            assert not (await asyncio.wait([running], timeout=0.05))[0]
    await running
    assert ((await jobs.get(id)).status, found[:2]) == ("succeeded", [False, True])
    assert Catalog(settings).release("mine").version == faces.version
    await store.close()


def test_a_mistyped_bucket_is_neither_made_nor_taken_for_an_empty_one(s3, tmp_path):
    artifacts = open_artifacts(Settings(home=tmp_path, artifacts="s3://mistyped/pbig"))
    for call in (artifacts.read, artifacts.files, artifacts.names):
        with pytest.raises(UnavailableError, match="NoSuchBucket"):
            call("a")
    with pytest.raises(UnavailableError, match="NoSuchBucket"):
        Catalog(Settings(home=tmp_path, artifacts="s3://mistyped/pbig"))


def test_wrong_credentials_are_no_missing_file(s3, tmp_path, monkeypatch, request):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    forget_clients()
    request.addfinalizer(forget_clients)
    artifacts = open_artifacts(Settings(home=tmp_path, artifacts=s3.new_url()))
    for call in (artifacts.exists, artifacts.read, artifacts.remove, artifacts.remove_folder):
        with pytest.raises(UnavailableError, match=r"credentials|SignatureDoesNotMatch"):
            call("a")


@pytest.mark.parametrize("url", ["s3://", "s3:/bucket", "s3://me:secret@bucket/x"])
def test_a_url_that_names_no_bucket_is_refused(s3, tmp_path, url):
    with pytest.raises(InvalidInputError, match="s3://BUCKET") as raised:
        open_artifacts(Settings(home=tmp_path, artifacts=url))
    assert "me:secret" not in str(raised.value)


def test_a_plain_install_is_told_of_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(InvalidInputError, match=r"pbig\[s3\]"):
        open_artifacts(Settings(home=tmp_path, artifacts="s3://bucket"))
