"""Moves what 0.2.0 kept in the home and the store, and that now belongs among the artifacts."""

from functools import partial

from pydantic import BaseModel

from pbig.artifacts import layout
from pbig.artifacts.interface import off_loop
from pbig.artifacts.migration import adopt_jobs, adopt_releases
from pbig.artifacts.store import open_artifacts
from pbig.models.releases import SUPERSEDED, Origin, Published, Release, Releases
from pbig.runtime.settings import Settings
from pbig.search.learned import STRATEGY_ARTIFACT_KINDS
from pbig.store import interface as op


class _Record(BaseModel):
    entries: list[Published]


async def migrate_releases(store: op.Store, settings: Settings) -> None:
    """The store had the lists of published warm starts and embeddings.

    Each is deleted once its release is written. A repeat changes nothing.
    """
    artifacts = open_artifacts(settings)
    for adopt in (adopt_releases, adopt_jobs):
        await off_loop(adopt, settings, artifacts)
    for version in await off_loop(artifacts.names, layout.MODELS):
        for kind in STRATEGY_ARTIFACT_KINDS:
            if stored := await store.get(key := f"{kind}s:{version}"):
                merge = partial(_merged, _Record.model_validate_json(stored).entries)
                await off_loop(Releases(artifacts).of_learned(kind, version).update, merge)
                await store.commit([op.DeleteRecord(key)])


def _merged(recorded: list[Published], release: Release) -> Release:
    """The record's entries go after what shipped with the model, and before newer jobs' results.

    Another process may have upgraded a bundled artifact without knowing of the record. That is
    decided again here.
    """
    ids = {entry.id for entry in recorded}
    others = [entry for entry in release.history if entry.id not in ids]
    shipped = [entry for entry in others if not entry.job]
    successor = shipped.pop() if shipped and ids & SUPERSEDED else None
    entries = [*shipped, *recorded, *(entry for entry in others if entry.job)]
    kept = [entry.id for entry in entries if not entry.rolled_back]
    origins = {entry.id: Origin(job=entry.job, at=entry.at) for entry in entries}
    merged = Release(version=next(reversed(kept), None), earlier=kept[:-1], origins=origins)
    return merged.upgraded(successor.id) if successor else merged
