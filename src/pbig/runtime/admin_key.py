"""The admin key of an installation that was given none. It is kept in the home, for its owner."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from pbig.errors import PbigError
from pbig.runtime.files import sync

MIN_KEY_LENGTH = 16
_FILE = "admin-key"


def read_admin_key(home: Path) -> str | None:
    """The home's admin key. None if there is none, or it is another user's."""
    with suppress(FileNotFoundError, PermissionError):
        return (home / _FILE).read_text("utf-8").strip()
    return None


def ensure_admin_key(home: Path) -> str:
    """Processes that start together all get the first one's."""
    if not (path := home / _FILE).exists():
        home.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=home, prefix=".") as file, suppress(FileExistsError):
            print(secrets.token_hex(24), file=file, flush=True)
            sync(file.fileno())
            os.link(file.name, path)
    if len(key := read_admin_key(home) or "") < MIN_KEY_LENGTH:
        raise PbigError(f"{path} holds no usable key: remove it, or set PBIG_ADMIN_KEY")
    return key
