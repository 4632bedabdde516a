"""The images' lock files and Dockerfiles, and `make run`'s first check. Nothing is downloaded."""

import platform
import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scripts import check_platform, lock
from tests.support.processes import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))
WANTED = lock.requirements(PROJECT)
FILES = {
    "orchestrator": ["orchestrator"],
    "models": ["orchestrator", "models", "torch"],
    "diffusers": ["orchestrator", "models", "torch", "diffusers"],
    "build": ["build"],
}


def locked(*files):
    """Each line must be a pin with hashes, so none can name an index or a path."""
    pins = {}
    for file in files:
        text = (lock.FOLDER / f"{file}.txt").read_text("utf-8").replace("\\\n", "")
        for line in text.splitlines()[1:]:
            assert re.fullmatch(r"[^-/][^/]*==[^/]+?( +--hash=sha256:[0-9a-f]{64})+", line), line
            pin = Requirement(line.partition("--hash")[0])
            assert pins.setdefault(pin.name, pin) is pin, f"{pin.name} is locked twice"
    return pins


def unmet(lines, pins):
    def is_met(wanted):
        if not (pin := pins.get(canonicalize_name(wanted.name))):
            return False
        (exact,) = pin.specifier
        return exact.version in wanted.specifier and wanted.extras <= pin.extras

    return [line for line in lines if not is_met(Requirement(line))]


@pytest.mark.parametrize("layer", WANTED)
def test_the_lock_satisfies_pyproject(layer):
    assert unmet(WANTED[layer], locked(*FILES[layer])) == [], "run `make lock`"


def test_a_lock_that_has_fallen_behind_is_noticed():
    added = ["numpy>=99", "fastapi[standard]", "torch"]
    assert unmet([*added, "PyYAML>=6"], locked("orchestrator")) == added


def test_another_build_of_torch_replaces_all_of_cuda():
    assert unmet(PROJECT["dependency-groups"]["image-limits"], locked("torch")) == []
    others = locked("orchestrator", "models", "diffusers")
    assert not [name for name in others if re.search("torch|nvidia|cuda|triton", name)]


@pytest.mark.parametrize("service", ["orchestrator", "generator", "reward", "worker"])
def test_an_image_installs_only_what_is_locked(service):
    text = (CHECKOUT / "services" / service / "Dockerfile").read_text("utf-8")
    assert set(re.findall(r"^FROM (\S+)", text, re.M)) == {f"python:{lock.PYTHON}-slim"}
    assert "pip install" not in text
    (files,) = re.findall(r"install-locked.sh /opt/pbig ([a-z ]+)", text)
    assert files.split() == FILES["orchestrator" if service == "orchestrator" else "models"]
    sent = set((CHECKOUT / ".dockerignore").read_text("utf-8").split())
    for sources in re.findall(r"^COPY (?!--from)(.+) \S+$", text, re.M):
        assert {f"!{source}" for source in sources.split()} <= sent
    if service != "orchestrator":
        assert "\nENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64\n" in text.rpartition("\nFROM ")[2]


@pytest.mark.parametrize(
    ("mac", "machine", "python", "said"),
    [
        ("14.5", "x86_64", "3.12.1", "Intel Macs"),
        ("14.5", "x86_64", "3.9.6", "Intel Macs"),
        ("12.7.6", "arm64", "3.12.1", "macOS 13 or newer"),
        ("26.0", "arm64", "3.9.6", "Python 3.11 or newer"),
        ("13.0", "arm64", "3.11.0", "^$"),
        ("", "x86_64", "3.13.0", "^$"),
    ],
)
def test_make_says_early_where_pbig_cannot_be_installed(monkeypatch, mac, machine, python, said):
    monkeypatch.setattr(platform, "system", lambda: "Darwin" if mac else "Linux")
    monkeypatch.setattr(platform, "mac_ver", lambda: (mac, ("", "", ""), machine))
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "python_version_tuple", lambda: python.split("."))
    assert re.search(said, check_platform.obstacle())
