"""Takes in the releases and jobs' files that 0.2.0 kept beside the artifacts.

They were `models/NAME.json` and `jobs/ID/` in the home, as they still are in a backup.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pbig.artifacts import layout
from pbig.artifacts.interface import Artifacts
from pbig.artifacts.revisions import Revisions
from pbig.runtime.files import finished_files, remove_folder
from pbig.runtime.settings import Settings

RELEASE_FILES = "models"


def release_files(home: Path) -> Iterator[tuple[str, bytes]]:
    """Each release's name, and its JSON."""
    for path in finished_files(home / RELEASE_FILES):
        if path.suffix == ".json":
            yield str(path.with_suffix("")), (home / RELEASE_FILES / path).read_bytes()


def adopt_releases(settings: Settings, artifacts: Artifacts) -> None:
    """Each becomes a first revision. Its file stays, for processes that aren't upgraded yet."""
    if _belong_together(settings, artifacts):
        revisions = Revisions(artifacts)
        for name, data in release_files(settings.home):
            if not revisions.read(name):
                with suppress(FileExistsError):
                    artifacts.create(layout.revision(name, 1), data)


def adopt_jobs(settings: Settings, artifacts: Artifacts) -> None:
    """These files are moved, since an erasure must leave no copy of a study's answers."""
    if _belong_together(settings, artifacts):
        for job in (settings.home / layout.JOBS).glob("*/"):
            for path in list(finished_files(job)):
                with suppress(FileNotFoundError):  # Another process is at it too.
                    artifacts.move_in(f"{layout.job(job.name)}/{path}", job / path)
            remove_folder(job)


def _belong_together(settings: Settings, artifacts: Artifacts) -> bool:
    """A home with artifacts of its own has nothing to add to a deployment that it is pointed at."""
    home, root = settings.home.resolve(), artifacts.local_path("").resolve()
    if root == home:  # Its `models` and `jobs` are the artifacts' own.
        return False
    return root == (own := (home / "artifacts").resolve()) or not own.exists()
