"""The disk cache stays within its size, and never takes away what is in use."""

import os
import secrets

import pytest

from pbig.artifacts.cache import DiskCache
from pbig.models.catalog import Catalog
from pbig.runtime.settings import Settings


def add(cache, name):
    return cache.add(f"models/{name}", lambda path: path.write_bytes(bytes(100)))


def kept(cache):
    return sorted(path.name for path in cache.folder.glob("models/*"))


def test_the_least_recently_used_goes_first(tmp_path):
    cache = DiskCache(tmp_path, 250)
    for age, name in enumerate("ab"):
        os.utime(add(cache, name).path, (age, age))
    assert cache.get("models/a")
    add(cache, "c")
    assert (kept(cache), cache.get("models/b")) == (["a", "c"], None)


def test_a_copy_stays_while_it_is_held(tmp_path):
    ours, theirs = DiskCache(tmp_path, 0), DiskCache(tmp_path, 0)
    held = add(ours, "a")
    add(theirs, "b")
    theirs.trim()
    assert kept(ours) == ["a"]
    del held
    theirs.trim()
    assert kept(ours) == []


def test_half_of_a_download_is_never_used_or_kept(tmp_path):
    def cut_off(path):
        path.write_bytes(b"ha")
        raise TimeoutError

    (tmp_path / ".partial/of a killed process").mkdir(parents=True)
    with pytest.raises(TimeoutError):
        (cache := DiskCache(tmp_path, 1000)).add("models/a", cut_off)
    cache.trim()
    assert (cache.get("models/a"), list(tmp_path.glob(".partial/*"))) == (None, [])


def test_a_model_is_fetched_again_after_its_eviction(tmp_path, faces, monkeypatch):
    monkeypatch.setattr("pbig.artifacts.revisions.FRESH_SECONDS", 0)
    url = f"memory://{secrets.token_hex(4)}"
    catalog = Catalog(Settings(home=tmp_path, artifacts=url, disk_cache_megabytes=0))
    assert catalog.spaces() == {faces.version: faces.space}
    assert not list(tmp_path.glob("cache/models/*"))

    folder, cache = catalog.named("faces"), DiskCache(tmp_path / "cache", 0)
    cache.trim()
    folder.verify()
    del folder
    cache.trim()
    assert kept(cache) == []
    catalog.named("faces").verify()
