"""The key of each kind of artifact. No other module builds one.

    models/VERSION/                 a model folder
    warm-starts/ID.safetensors
    embeddings/ID.safetensors       and likewise interviewers/ and caption-generators/
    targets/ID.png                  a picture that a researcher uploaded
    datasets/ID/                    decoded pictures for a worker to train on
    sources/ID/                     what a worker is to import a model from, until it has
    sessions/ab/ID.jsonl.gz         a finished session's log
    sessions/ab/ID/N.jsonl.gz       an idle session's, when it had N entries
    captions/VERSION.json           what a model version's suggestions are learned from
    releases/NAME/N.json            the Nth revision of which version a model's name offers
    releases/embeddings/VERSION/N.json, and each other kind: likewise for a model version
    jobs/ID/                        a job's inputs and checkpoints, until it has ended

Those above the sessions are named by a hash of their content, and never change, but for a model's
`parts.json`.
"""

import re
from typing import NamedTuple

from pbig.errors import NotFoundError

MODELS, DATASETS, SOURCES, SESSIONS = "models", "datasets", "sources", "sessions"
MODEL_MANIFEST, DATASET_HEADER, LOG_SUFFIX = "model.json", "dataset.json", ".jsonl.gz"
MODEL_PARTS = "parts.json"
RELEASES, JOBS = "releases", "jobs"
_HASH = re.compile("[0-9a-f]{32}")


class Folder(NamedTuple):
    """An artifact of several files. It is whole once it has the file `last`."""

    key: str
    last: str
    replaceable: tuple[str, ...] = ()  # Files that a stored folder can gain, or have replaced.


def model(version: str) -> Folder:
    return Folder(f"{MODELS}/{_hash(version, 'model version')}", MODEL_MANIFEST, (MODEL_PARTS,))


def dataset(id: str) -> Folder:
    return Folder(f"{DATASETS}/{_hash(id, 'data set')}", DATASET_HEADER)


def source(id: str) -> Folder:
    """Its files are below `files/`. They are written after the header, which has their hashes."""
    return Folder(f"{SOURCES}/{_hash(id, 'source')}", "source.json")


def learned(kind: str, id: str) -> str:
    return f"{kind}s/{_hash(id, kind.replace('-', ' '))}.safetensors"


def captions(version: str) -> str:
    return f"captions/{_hash(version, 'model version')}.json"


def target(id: str) -> str:
    return f"targets/{_hash(id, 'picture')}.png"


def session_folder(id: str) -> str:
    return f"{SESSIONS}/{id[:2]}/{id}"


def session_log(id: str, length: int | None) -> str:
    """`length` is None for a finished session."""
    return f"{session_folder(id)}{'' if length is None else f'/{length}'}{LOG_SUFFIX}"


def revision(name: str, number: int) -> str:
    return f"{RELEASES}/{name}/{number}.json"


def revision_number(file: str) -> int:
    """0 for a file name that is no revision's."""
    return int(found[1]) if (found := re.fullmatch(r"([1-9][0-9]*)\.json", file)) else 0


def job(id: str) -> str:
    return f"{JOBS}/{id}"


def _hash(id: str, what: str) -> str:
    """An id can come from a request, and must never be read as a path."""
    if not _HASH.fullmatch(id):
        raise NotFoundError(f"unknown {what} {id[:64]!r}")
    return id
