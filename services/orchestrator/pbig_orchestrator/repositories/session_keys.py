"""Where a session's parts are in the store."""

import hashlib

from pbig.sessions.events import Owner

ALL = "sessions"
# Sessions whose file in the archive has yet to be written, or removed.
TO_FILE = "sessions:to-file"


def log(id: str) -> str:
    return f"session:{id}"


def archived(id: str) -> str:
    return f"archived:{id}"


def tombstone(id: str) -> str:
    return f"erased:{id}"


def owned_by(owner: Owner) -> str:
    return f"sessions:{owner.app}:{hashlib.sha256(owner.user_id.encode()).hexdigest()}"
