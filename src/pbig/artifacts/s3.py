"""Artifacts in an S3 bucket, through s3fs.

Listing and removing use S3's own calls. s3fs's `ls` lists the whole parent of an empty folder, and
its `rm` passes over a key that it couldn't delete, and over a versioned bucket's old versions.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from aiohttp import ClientError as HttpError
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from botocore.parsers import ResponseParserError
from s3fs import S3FileSystem

from pbig.artifacts.cache import DiskCache
from pbig.artifacts.interface import ArtifactsUnavailableError
from pbig.artifacts.remote import RemoteArtifacts
from pbig.errors import FaultError, InvalidInputError

_CLIENT = {
    "connect_timeout": 3,
    "read_timeout": 5,
    "retries": {"mode": "standard", "total_max_attempts": 3},
    "max_pool_connections": 32,
}
_PART_BYTES = 16 << 20  # An upload holds up to twice this in memory.
_PAUSE_SECONDS = 1  # After a call that got no reply, others fail at once, so that none pile up.
_NO_REPLY = (BotoCoreError, HttpError, ResponseParserError, ConnectionError, TimeoutError)
_PROBE = ".conditional-writes"
# Each field of a cut-off listing that says where to go on, and the parameter that takes it.
_MARKERS = {
    "NextContinuationToken": "ContinuationToken",
    "NextKeyMarker": "KeyMarker",
    "NextVersionIdMarker": "VersionIdMarker",
}


class _FileSystem(S3FileSystem):  # type: ignore[misc]
    retries = 1  # botocore repeats calls already.


class S3Artifacts(RemoteArtifacts):
    def __init__(self, url: str, cache: DiskCache) -> None:
        if not (parts := re.fullmatch(r"s3a?://([\w.-]{3,255})(/[^?@]*)?", url, re.ASCII)):
            raise InvalidInputError(
                "PBIG_ARTIFACTS must be s3://BUCKET or s3://BUCKET/PREFIX. Give the credentials as "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server as AWS_ENDPOINT_URL"
            )
        self._bucket, self._paused_until, self._outage = parts[1], 0.0, ""
        # One stream for each file, which is never held in memory whole.
        system = _FileSystem(use_listings_cache=False, max_concurrency=1, config_kwargs=_CLIENT)
        root = "/".join(filter(None, parts[0].split("/")[1:]))
        super().__init__(system, root, cache)

    def exists(self, key: str = "") -> bool:
        if key:
            return super().exists(key)
        return "Contents" in self._s3("list_objects_v2", Prefix=self._prefix(""), MaxKeys=1)

    def create(self, key: str, data: bytes) -> None:
        if not self._refuses_to_replace:
            raise FaultError(
                "this S3 server ignores If-None-Match, so changes to models could be lost: "
                "use a server that supports conditional writes"
            )
        super().create(key, data)

    def copy_in(self, key: str, file: Path) -> None:
        part = max(_PART_BYTES, file.stat().st_size // 9000)  # S3 takes up to 10,000 parts.
        self._call(self._system.put_file, str(file), self._path(key), chunksize=part)

    def remove(self, key: str) -> None:
        if self._delete(name := self._object(key)):
            self._delete_versions(name, lambda found: found == name)

    def remove_folder(self, key: str) -> None:
        """The folder's own key is deleted too, whose reply tells of versions even on a repeat."""
        folder, prefix = self._object(key), self._prefix(key)
        for item in list(self._listed("list_objects_v2", "Contents", Prefix=prefix)):
            self._delete(item["Key"])
        if self._delete(folder):
            self._delete_versions(folder, lambda found: f"{found}/".startswith(prefix))

    def names(self, key: str) -> list[str]:
        prefix = self._prefix(key)
        items = self._listed(
            "list_objects_v2", "Contents", "CommonPrefixes", Prefix=prefix, Delimiter="/"
        )
        names = (item.get("Key", item.get("Prefix")).removeprefix(prefix) for item in items)
        return [name.rstrip("/") for name in names if name]

    def files(self, key: str = "") -> dict[str, str]:
        prefix = self._prefix(key)
        return {
            item["Key"].removeprefix(prefix): item["ETag"]
            for item in self._listed("list_objects_v2", "Contents", Prefix=prefix)
            if not item["Key"].endswith(("/", _PROBE))
        }

    def where(self, key: str) -> str:
        return f"s3://{self._path(key)}"

    @cached_property
    def _refuses_to_replace(self) -> bool:
        with suppress(FileExistsError):
            for _ in range(2):
                super().create(_PROBE, b"")
            return False
        return True

    def _delete(self, name: str) -> bool:
        """Whether the bucket keeps versions, so that this has only hidden the file."""
        return bool(self._s3("delete_object", Key=name).get("DeleteMarker"))

    def _delete_versions(self, prefix: str, is_meant: Callable[[str], bool]) -> None:
        """The marks go last, so that nothing that they hide shows again."""
        items = list(
            self._listed("list_object_versions", "Versions", "DeleteMarkers", Prefix=prefix)
        )
        for item in sorted(items, key=lambda item: "Size" not in item):
            if is_meant(item["Key"]):
                self._s3("delete_object", Key=item["Key"], VersionId=item["VersionId"])

    def _listed(self, operation: str, *fields: str, **query: str) -> Iterator[Any]:
        while True:
            page = self._s3(operation, **query)
            for field in fields:
                yield from page.get(field, ())
            if not page.get("IsTruncated"):
                return
            query |= {name: page[field] for field, name in _MARKERS.items() if page.get(field)}

    def _s3(self, operation: str, **parameters: Any) -> Any:
        return self._call(self._system.call_s3, operation, Bucket=self._bucket, **parameters)

    def _call(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """botocore's own messages stay out of ours, since they hold URLs."""
        if time.monotonic() < self._paused_until:
            raise ArtifactsUnavailableError(self._outage)
        try:
            return method(*arguments, **options)
        except NoCredentialsError as error:
            raise ArtifactsUnavailableError(
                "S3 needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            ) from error
        except _NO_REPLY as error:
            self._outage = f"S3 can't be reached: {type(error).__name__}"
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
            raise ArtifactsUnavailableError(self._outage) from error
        except OSError as error:
            if not isinstance(cause := error.__cause__, ClientError):
                raise  # It is this machine's disk.
            match code := cause.response["Error"].get("Code"):
                case "NoSuchKey" | "404":
                    raise
                case "PreconditionFailed" | "ConditionalRequestConflict":
                    raise FileExistsError from error
                case "403":  # A reply to HEAD has no body to name its cause.
                    code = "403: check the credentials and the bucket's policy"
            raise ArtifactsUnavailableError(f"S3 replied {code}") from error

    def _prepared(self, key: str) -> str:
        """s3fs's `makedirs` would create a bucket whose name is mistyped."""
        return self._path(key)

    def _object(self, key: str) -> str:
        return self._path(key).partition("/")[2]

    def _prefix(self, key: str) -> str:
        return f"{self._object(key)}/".lstrip("/")
