"""Writes deploy/image/*.txt: the newest releases that pyproject.toml allows, with their hashes.

All the files come from one resolution, and no package is in two of them, so that an image can
install any that it needs. Each holds the hashes of just the wheels that an image could use.
"""

import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "deploy" / "image"
PYTHON, MACHINES, LIBC = "3.12", ("x86_64", "aarch64"), "manylinux_2_36"
# What another build of torch replaces.
_OF_TORCH = re.compile(r"torch|torchvision|triton|(nvidia|cuda)-.+")
_HEADER = "# Written by `make lock`, for Python {} on Linux: {}.\n"

Packages = dict[str, dict[str, Any]]  # Entries of a pylock.toml (PEP 751), by name.


def requirements(project: dict[str, Any]) -> dict[str, list[str]]:
    """What each file must satisfy, together with those before it. `build` stands alone."""
    groups, extras = project["dependency-groups"], project["project"]["optional-dependencies"]
    return {
        "orchestrator": groups["orchestrator"] + extras["s3"],
        "models": groups["models"],
        "diffusers": extras["diffusers"],
        "build": project["build-system"]["requires"],
    }


def resolve(wanted: list[str], limits: list[str], machine: str) -> Packages:
    with tempfile.TemporaryDirectory() as folder:
        (constraints := Path(folder, "limits.txt")).write_text("\n".join(limits))
        command = (
            "uv pip compile - --quiet --no-config --format pylock.toml --only-binary :all: "
            f"--python-version {PYTHON} --python-platform {machine}-{LIBC} --constraints"
        )
        lock = subprocess.check_output(
            [sys.executable, "-m", *command.split(), constraints],
            input="\n".join(wanted),
            text=True,
        )
    return {package["name"]: package for package in tomllib.loads(lock)["packages"]}


def pins(packages: Packages) -> list[str]:
    return [f"{name}=={package['version']}" for name, package in packages.items()]


def entry(name: str, extras: set[str], on: dict[str, Packages]) -> str:
    """`on` has each machine's packages."""
    found = {machine: packages[name] for machine, packages in on.items() if name in packages}
    (version,) = {package["version"] for package in found.values()}
    line = name + (f"[{','.join(sorted(extras))}]" if extras else "") + f"=={version}"
    if len(found) < len(on):
        line += " ; " + " or ".join(f'platform_machine == "{machine}"' for machine in found)
    hashes = {w["hashes"]["sha256"] for package in found.values() for w in package["wheels"]}
    return " \\\n    --hash=sha256:".join([line, *sorted(hashes)]) + "\n"


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    layers, limits = requirements(project), project["dependency-groups"]["image-limits"]
    everything = [line for lines in layers.values() for line in lines]
    extras: dict[str, set[str]] = {}
    for requirement in map(Requirement, everything):
        extras.setdefault(canonicalize_name(requirement.name), set()).update(requirement.extras)
    on: dict[str, Packages] = {}
    for machine in MACHINES:
        on[machine] = resolve(everything, limits, machine)
        limits += pins(on[machine])

    def needed_by(wanted: list[str]) -> set[str]:
        return {name for machine in MACHINES for name in resolve(wanted, limits, machine)}

    base = needed_by(layers["orchestrator"])
    models = needed_by(layers["orchestrator"] + layers["models"]) - base
    diffusers = needed_by(layers["orchestrator"] + layers["models"] + layers["diffusers"])
    torch = set(filter(_OF_TORCH.fullmatch, models))
    files = {
        "orchestrator": base,
        "models": models - torch,
        "torch": torch,
        "diffusers": diffusers - models - base,
        "build": needed_by(layers["build"]),
    }
    for file, names in files.items():
        entries = "".join(entry(name, extras.get(name, set()), on) for name in sorted(names))
        (FOLDER / f"{file}.txt").write_text(_HEADER.format(PYTHON, ", ".join(MACHINES)) + entries)
        print(f"{file}.txt: {len(names)} packages")


if __name__ == "__main__":
    main()
