"""Erases sessions that nobody has changed for the retention period, if one is set."""

import time
from contextlib import suppress

from pbig.errors import NotFoundError
from pbig.store import interface as op
from pbig.store.lease import claim
from pbig_orchestrator.chores import isolated
from pbig_orchestrator.sessions import events, keys
from pbig_orchestrator.sessions.repository import Repository

_DAY = 24 * 3600


async def erase_expired(store: op.Store, repository: Repository, days: float) -> None:
    """A study's sessions are its data, and somebody's claim to be paid. They go with the study."""
    if not await claim(store, f"sessions:retention:{days:g}", _DAY * min(days / 10, 1)):
        return
    async for id in op.members(store, keys.ALL):
        with isolated(id), suppress(NotFoundError):
            entries, unchanged = await repository.read_stored(id)
            created, last = map(events.decode_event, (entries[0], entries[-1]))
            assert isinstance(created, events.Created)
            if not created.terms and time.time() - last.at.timestamp() > days * _DAY:
                await repository.erase(id, created.owner, when=unchanged)
