"""Draws the screens that may come next, while a person thinks and a slow model would be idle.

The next screen is a function of the answer. So each choice in turn is tried on a copy of the
session, and that screen's pictures are drawn. Nothing is stored but in the image cache.
"""

import asyncio
import time
from contextlib import suppress
from contextvars import Context
from statistics import median

import numpy as np
from cachetools import TTLCache

from pbig.errors import PbigError
from pbig.runtime.tasks import stop
from pbig.search.registry import DEFAULT_STRATEGY
from pbig.search.space import Latents
from pbig.sessions import events
from pbig.sessions.flow import SearchServices
from pbig.sessions.state import Session
from pbig.studies.session import ParticipantSession
from pbig_orchestrator.admission import Admission
from pbig_orchestrator.image_cache import ImageCache
from pbig_orchestrator.repositories.sessions import SessionRepository

_MOST_SESSIONS = 2  # At a time. More would only share the same idle time.
_MOST_ANSWERS = 64  # Each choice that is tried replays them all, which is exact up to so many.
_USUAL_SECONDS, _RECENT_ANSWERS = 3, 5  # For telling how long a person will think.


class LookAhead:
    def __init__(
        self,
        repository: SessionRepository,
        services: SearchServices,
        images: ImageCache,
        admission: Admission,
        enabled: bool,
    ) -> None:
        self._repository, self._services = repository, services
        self._images, self._admission, self._enabled = images, admission, enabled
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._room = asyncio.Semaphore(_MOST_SESSIONS)
        # Sessions whose replay takes longer than the screen that it is for.
        self._too_long: TTLCache[str, bool] = TTLCache(4096, 3600)

    def begin(self, session: Session) -> None:
        """Starts on what may follow the open query, if that is likely to shorten the wait."""
        self.end(session.id)
        if self._enabled and self._pays(session):
            task = asyncio.create_task(self._run(session), context=Context())
            self._tasks[session.id] = task
            task.add_done_callback(lambda _: self._forget(session.id, task))

    def end(self, id: str) -> None:
        if task := self._tasks.pop(id, None):
            task.cancel()

    async def close(self) -> None:
        await stop(self._tasks.values())

    def _forget(self, id: str, task: asyncio.Task[None]) -> None:
        if self._tasks.get(id) is task:
            del self._tasks[id]

    def _pays(self, session: Session) -> bool:
        created, pace = session.created, self._images.pace
        if not (
            pace.is_slow(created.model_version)
            and created.strategy == DEFAULT_STRATEGY  # Another's replay may give other queries.
            and session.open_query
            and isinstance(session.frame.shown, events.Shown)
            and not (isinstance(session, ParticipantSession) and session.assignment.shared_search)
            and len(session.history) < _MOST_ANSWERS
            and session.id not in self._too_long
        ):
            return False
        # One guess in `choices` is right, and the estimate takes the first picture's time. Any
        # other guess that is under way when the answer comes delays it by half a picture.
        picture, choices = pace.seconds(created.model_version) or 0, len(session.frame.query)
        saved = (_thinking_seconds(session) - picture) / choices
        return saved > picture / 2 * (choices - 1) / choices

    async def _run(self, session: Session) -> None:
        version = session.created.model_version
        await self._images.done_with(session.id, version)
        with suppress(PbigError):  # The answer's own request will say what is wrong.
            async with self._room:
                for choice in _likeliest_first(session):
                    if session.id in self._too_long or not await self._is_wanted(session):
                        return
                    for latent in await self._screen_after(session, choice):
                        if not await self._is_wanted(session):
                            return
                        await self._images.draw_ahead(version, latent)

    async def _is_wanted(self, session: Session) -> bool:
        """Another replica may have taken the answer, and other people's pictures come first."""
        if not self._admission.is_quiet or self._images.callers(session.created.model_version):
            return False
        return (await self._repository.load(session.id)).open_query == session.open_query

    async def _screen_after(self, session: Session, choice: int) -> list[Latents]:
        """The choices that would follow. The person needn't wait for that screen's estimate."""
        branch = session.copy().extend(
            [events.Answered(query_id=session.open_query, choice=choice)]
        )
        # A step takes its search out of the reward cache, where the real answer must find it.
        branch.id = f"{session.id}-ahead"
        began = time.monotonic()
        added = await branch.flow.next_events(branch, self._services)
        picture = self._images.pace.seconds(session.created.model_version) or 0
        if time.monotonic() - began > session.created.choices * picture:
            self._too_long[session.id] = True
        return added[-1].latents if added and isinstance(added[-1], events.Shown) else []


def _thinking_seconds(session: Session) -> float:
    given = [answer.event for answer in session.answers[-_RECENT_ANSWERS:]]
    times = [e.milliseconds for e in given if isinstance(e, events.Answered) and e.milliseconds]
    return median(times) / 1000 if times else _USUAL_SECONDS


def _likeliest_first(session: Session) -> list[int]:
    """By nearness to the estimate. An order by place would reward choosing the first picture."""
    offsets = np.array(session.frame.shown.latents) - session.latent(session.frame.estimate)
    return [int(choice) for choice in np.linalg.norm(offsets, axis=1).argsort()]
