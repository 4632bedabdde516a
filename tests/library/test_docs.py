"""The code in the docs runs as it is written."""

import re

import pytest

from tests.support.processes import CHECKOUT


def run_page(name):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (CHECKOUT / name).read_text("utf-8"), re.S):
        exec(block, names)
    return names


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch, random_resnet):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PBIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PBIG_EMBEDDING_WEIGHTS", str(random_resnet))


def test_the_readme():
    assert run_page("README.md")["search"].answers == 1


def test_the_tutorial_finds_its_target():
    names = run_page("docs/library.md")
    assert names["after"] < names["before"] / 2
    assert "embedding" in names["model"].learned
