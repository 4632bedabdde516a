"""A model folder's `parts.json`."""

import json
import secrets

import pytest

import pbig
from pbig.errors import InvalidInputError
from pbig.models.catalog import Catalog
from pbig.models.folder import read_folder
from pbig.runtime.settings import Settings
from pbig.search.parts import Part
from tests.support.processes import run_pbig

BOX = [0, 0, 1, 0.5]


def name_parts(folder, *names, encoding="utf-8"):
    parts = [{"name": name, "boxes": [BOX]} for name in names]
    (folder / "parts.json").write_text(json.dumps(parts, ensure_ascii=False), encoding)
    return tuple(map(Part.model_validate, parts))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_parts_are_read_as_editors_save_them_and_change_no_version(variant, encoding):
    (variant / "parts.json").unlink(missing_ok=True)
    (variant / "embedding.safetensors").unlink()
    (variant / "warm-start.safetensors").unlink()
    before = pbig.Model.load(variant)
    parts = name_parts(variant, "crème", "hair", encoding=encoding)
    after = pbig.Model.load(variant)
    assert (before.parts, after.parts, after.version) == ((), parts, before.version)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "can't be read as JSON"),
        ('[{"name": "crème"}]'.encode("latin-1"), "can't be read as JSON in UTF-8"),
        ({"hair": [BOX]}, "must be a list such as"),
        ([{"name": "hair", "boxes": BOX}], "0.boxes.0"),
        ([{"name": "hair", "boxes": [[0, 0, 128, 64]]}], "less than or equal to 1"),
        ([{"name": "hair", "boxes": [[1, 0, 0, 1]]}], "x0 < x1"),
        ([{"name": "a\nb", "boxes": [BOX]}], "one line of text"),
        ([{"name": "hair", "boxes": [BOX]}] * 2, "the same name"),
        ([{"name": str(i), "boxes": [BOX]} for i in range(9)], "at most 8"),
    ],
)
def test_a_bad_file_is_named_and_adds_nothing(tmp_path, variant, content, cause):
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    (variant / "parts.json").write_bytes(text.encode() if isinstance(text, str) else text)
    catalog = Catalog(Settings(home=tmp_path / "home"))
    with pytest.raises(InvalidInputError, match=f"parts.json.*{cause}"):
        catalog.add("mine", read_folder(variant))
    assert "mine" not in catalog.releases()


@pytest.mark.parametrize("remote", [False, True])
def test_parts_reach_a_machine_that_has_the_version_already(tmp_path, variant, remote):
    def catalog(machine):
        url = f"memory://{bucket}" if remote else str(tmp_path / "shared")
        return Catalog(Settings(home=tmp_path / machine, artifacts=url))

    bucket = secrets.token_hex(4)
    (variant / "parts.json").unlink(missing_ok=True)
    version = catalog("cli").store(read_folder(variant))
    assert catalog("worker").version(version).parts() == ()
    for name in ("hat", "beard"):
        parts = name_parts(variant, name)
        catalog("cli").store(read_folder(variant))
        assert catalog("worker").version(version).parts() == parts


def test_an_operators_parts_for_the_bundled_model_outlast_a_restart(tmp_path, faces, variant):
    (variant / "model.json").write_bytes((faces.folder.path / "model.json").read_bytes())
    parts = name_parts(variant, "hat")
    result = run_pbig(tmp_path, "models", "add", "faces", variant)
    assert result.returncode == 0, result.stderr
    assert "pbig jobs embedding" in result.stderr
    assert Catalog(Settings(home=tmp_path)).named("faces").parts() == parts


def test_an_upgrade_gives_the_stored_bundled_model_its_parts(tmp_path, faces):
    (Catalog(Settings(home=tmp_path)).named("faces").path / "parts.json").unlink()
    assert Catalog(Settings(home=tmp_path)).named("faces").parts() == faces.parts != ()
