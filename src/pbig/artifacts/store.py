"""Opens the artifacts that the settings name."""

from importlib.util import find_spec
from pathlib import Path

from pbig.artifacts.cache import DiskCache
from pbig.artifacts.interface import Artifacts
from pbig.artifacts.local import LocalArtifacts
from pbig.errors import InvalidInputError
from pbig.runtime.settings import Settings


def open_artifacts(settings: Settings) -> Artifacts:
    """It calls no server. fsspec and s3fs are slow to import, so that waits for a need."""
    if settings.artifacts is None:
        return LocalArtifacts(settings.home / "artifacts")
    url = settings.artifacts.get_secret_value()
    cache = DiskCache(settings.home / "cache", settings.disk_cache_megabytes << 20)
    if url.startswith(("s3:", "s3a:")):
        if not find_spec("s3fs"):
            raise InvalidInputError("PBIG_ARTIFACTS: for S3, run `pip install 'pbig[s3]'`")
        from pbig.artifacts.s3 import S3Artifacts

        return S3Artifacts(url, cache)

    from fsspec import url_to_fs
    from fsspec.implementations.local import LocalFileSystem

    from pbig.artifacts.remote import RemoteArtifacts

    try:
        system, root = url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InvalidInputError(f"PBIG_ARTIFACTS: {error}") from error
    if isinstance(system, LocalFileSystem):
        return LocalArtifacts(Path(root))
    return RemoteArtifacts(system, root, cache)
