"""The last release's own code, taken from git when it is first needed."""

import io
import os
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

NAME, COMMIT = "0.2.0", "ef42361"
_CHECKOUT = Path(__file__).resolve().parents[1]


def released_tree():
    """A folder with the release's `src` and `services`."""
    if not (tree := _CHECKOUT / "build" / COMMIT).exists():
        tree.parent.mkdir(exist_ok=True)
        command = ["git", "-C", _CHECKOUT, "archive", COMMIT, "src", "services"]
        archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        with TemporaryDirectory(dir=tree.parent) as scratch:
            with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
                tar.extractall(Path(scratch, COMMIT), filter="data")
            Path(scratch, COMMIT).rename(tree)
    return tree


def released_environment():
    """The variables with which a Python process imports the release, and not this checkout."""
    tree = released_tree()
    return {"PYTHONPATH": os.pathsep.join(map(str, [tree / "src", *tree.glob("services/*")]))}
