"""Installed copies run outside the checkout, with only the dependencies that they declare.

Dependencies are linked in from the tests' own environment, so nothing is downloaded.
"""

import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement

from tests.support.client import Session
from tests.support.processes import CHECKOUT, Up

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))


def pip(*arguments):
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--quiet"]
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), *offline], check=True)


def closure(requirements):
    seen, queue = set(), [Requirement(text) for text in requirements]
    while queue:
        requirement = queue.pop()
        for extra in {"", *requirement.extras}:
            if (requirement.name, extra) not in seen:
                seen.add((requirement.name, extra))
                needs = map(Requirement, metadata.requires(requirement.name) or [])
                queue += [n for n in needs if not n.marker or n.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


def install(folder, source, requirements):
    """A new environment that holds `source`. Returns the command that runs its `pbig`."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    pip("install", "--target", packages, source)
    for name in closure(requirements):
        distribution = metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(distribution.locate_file(top))
    return folder / "bin" / "python", packages / "bin" / "pbig"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--wheel-dir", folder, CHECKOUT)
    (wheel,) = folder.iterdir()
    return wheel


def declared(wheel):
    (info,) = (path for path in zipfile.Path(wheel).iterdir() if path.name.endswith(".dist-info"))
    return metadata.PathDistribution(info).requires


def assert_serves_a_session(url):
    with httpx.Client(base_url=url, timeout=60) as http:
        assert "static/main.js" in http.get("/").text
        assert http.get("/static/main.js").status_code == 200
        session = Session(http)
        assert session.pixels(session.answer(0)["estimate"]["image"]).shape == (128, 128, 3)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_up(tmp_path, wheel, source):
    if source == "git" and not (CHECKOUT / ".git").exists():
        pytest.skip("this copy isn't a git checkout")
    location = wheel if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
    program = install(tmp_path / "env", location, declared(wheel))
    printed = subprocess.run([*program, "--version"], capture_output=True, text=True).stdout
    assert printed == f"pbig {PROJECT['project']['version']}\n"
    with Up(tmp_path / "home", program=program) as up:
        assert_serves_a_session(up.ready().url)


def test_the_orchestrator_runs_without_torch(tmp_path, wheel, start_orchestrator):
    group = PROJECT["dependency-groups"]["orchestrator"]
    assert set(group) < set(declared(wheel))
    program = install(tmp_path / "env", wheel, group)
    attempt = subprocess.run([program[0], "-c", "import torch"], capture_output=True, text=True)
    assert "No module named 'torch'" in attempt.stderr
    with start_orchestrator(program=program) as service:
        assert_serves_a_session(service.url)
