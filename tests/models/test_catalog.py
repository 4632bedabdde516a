import pytest

from pbig.errors import InvalidInputError, NotFoundError
from pbig.models.catalog import Catalog
from pbig.models.folder import read_folder
from pbig.runtime.settings import Settings
from tests.support.processes import run_pbig


def test_a_replaced_version_stays_readable(tmp_path, faces, variant):
    Catalog(Settings(home=tmp_path)).add("faces", read_folder(variant))
    reopened = Catalog(Settings(home=tmp_path))
    assert reopened.named("faces").manifest.description == "Another"
    assert reopened.version(faces.version).path.is_relative_to(tmp_path)


@pytest.mark.parametrize("version", ["", "../../variant", "0" * 32])
def test_a_version_is_never_a_path(tmp_path, variant, version):
    with pytest.raises(NotFoundError):
        Catalog(Settings(home=tmp_path)).version(version)


@pytest.mark.parametrize("name", ["../up", "Faces", "", "a\n"])
def test_a_bad_name_is_refused(tmp_path, variant, name):
    with pytest.raises(InvalidInputError, match="can't name a model"):
        Catalog(Settings(home=tmp_path)).add(name, read_folder(variant))


def test_truncated_weights_add_nothing(tmp_path, variant):
    weights = variant / "generator.safetensors"
    weights.write_bytes(weights.read_bytes()[:1000])
    result = run_pbig(tmp_path, "models", "add", "broken", variant)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: can't load {weights}")
    assert "broken" not in run_pbig(tmp_path, "models", "list").stdout


def test_sample_writes_the_same_pictures_for_a_seed(tmp_path):
    for out, count in (("a", 2), ("b", 3)):
        run_pbig(tmp_path, "sample", "faces", "--count", count, "--seed", 5, "--out", out)
    a, b = ([file.read_bytes() for file in sorted((tmp_path / out).iterdir())] for out in "ab")
    assert a == b[:2]
    assert len(set(b)) == 3
