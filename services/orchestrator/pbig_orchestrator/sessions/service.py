"""Creates sessions and moves them on. Any replica can take any session at any point."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager
from typing import Protocol
from weakref import WeakValueDictionary

import numpy as np

from pbig.errors import ConflictError, ForbiddenError, NotFoundError
from pbig.rpc.clients import ModelInfo
from pbig.schema import Language
from pbig.search.seeds import Stream, read_seed
from pbig.search.space import Latents, SearchSpace
from pbig.sessions import events, rules
from pbig.sessions.flow import SearchServices
from pbig.sessions.rules import Rule
from pbig.sessions.state import Action, Session
from pbig.studies.logs import begin_session
from pbig_orchestrator.access import Access
from pbig_orchestrator.admission import Admission
from pbig_orchestrator.errors import UnauthorizedError, UnreadableError
from pbig_orchestrator.image_cache import ImageCache
from pbig_orchestrator.keys import is_key
from pbig_orchestrator.limits import Limits
from pbig_orchestrator.repositories.sessions import Change, SessionRepository
from pbig_orchestrator.sessions.look_ahead import LookAhead
from pbig_orchestrator.sessions.proposer import Proposer
from pbig_orchestrator.tokens import hash_token, matches, new_token
from pbig_orchestrator.webhooks.delivery import Webhooks


class FlowHost(SearchServices, Protocol):
    """Offers flows their services, and knows which other records follow a session's log."""

    async def recording(self, session: Session, added: list[events.Event]) -> Change:
        """The events, with whatever else must be written in their commit."""


class SessionConflictError(ConflictError):
    """A conflict, with the session as it now is, so that the caller can catch up."""

    def __init__(self, conflict: ConflictError, session: Session) -> None:
        super().__init__(str(conflict), reason=conflict.reason)
        self.session = session


class Sessions:
    def __init__(
        self,
        repository: SessionRepository,
        proposer: Proposer,
        host: FlowHost,
        images: ImageCache,
        ahead: LookAhead,
        limits: Limits,
        admission: Admission,
        access: Access,
        webhooks: Webhooks,
        max_events: int,
    ) -> None:
        self._repository, self._proposer, self._host = repository, proposer, host
        self._images, self._ahead, self._limits = images, ahead, limits
        self._admission, self._access, self._webhooks = admission, access, webhooks
        self._max_events = max_events
        # Conditional appends make concurrent writers safe. These only spare them repeated steps.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def begin(
        self,
        model: ModelInfo,
        space: SearchSpace,
        *,
        start: Latents | None,
        strategy: str,
        choices: int,
        parts: bool,
        interview: bool,
        seed: int | None,
        practice: bool,
        owner: events.Owner | None,
        return_url: str | None,
        app: str | None,
        key: str | None,
        language: Language | None,
    ) -> tuple[Session, str]:
        """A session with its first query, which isn't stored yet, and its token."""
        token = new_token()
        seed = read_seed(seed)
        created = events.Created(
            token_hash=hash_token(token),
            model=model.name,
            model_version=model.version,
            has_discriminator=model.has_discriminator,
            space=space,
            strategy=strategy,
            **model.pinned_for(strategy, {}),
            parts=model.parts_for(strategy, {}) if parts else (),
            interviewer=model.interviewer_for(strategy) if interview else None,
            start=start,
            owner=owner,
            return_url=return_url,
            app=app,
            key=key,
            language=language,
            choices=choices,
            seed=seed,
            target=space.sample(1, Stream.TARGET.rng(seed))[0] if practice else None,
        )
        return await self.prepare(secrets.token_hex(12), created), token

    async def prepare(self, id: str, created: events.Created) -> Session:
        """A session with its first query, which isn't stored yet."""
        if self._images.pace.is_slow(created.model_version):
            self._admission.admit_to_slow_model(self._images.callers(created.model_version))
        with self._working_on(session := begin_session(id, created)):
            return session.extend(await self._next_events(session))

    async def read(self, id: str, token: str | None, action: Action) -> Session:
        """The session as it is stored, which may be waiting for its next query."""
        if is_key(token):  # Before it is loaded, so that the reply is the same for any id.
            raise UnauthorizedError("this call needs the session's token, and not an API key")
        session = await self._repository.load(id)
        if not (session.created.app and self._access.is_further_token(id, token)):
            require_token(token, session.created.token_hash)
        await self._limits.call(id, not session.flow.personal)
        if not session.allows(action):
            raise ForbiddenError("this study doesn't allow that")
        return session

    async def read_for_app(self, id: str, token: str | None) -> Session:
        """One of the sessions of a key's app. Any other is as unknown as one that never was."""
        if (key := await self._access.keys.find(token)) is None:
            raise UnauthorizedError("this call needs an API key as a bearer token")
        try:
            session = await self._repository.load(id)
            if session.created.app == key.scope:
                # Counted apart, so that an app that polls can't use up the person's calls.
                await self._limits.call(f"{id}:app", in_study=False)
                return session
        except UnreadableError:
            if await self._repository.was_started_by(key.scope, id):
                raise
        except NotFoundError:
            if await self._repository.app_of_erased(id) == key.scope:
                raise
        raise NotFoundError(f"unknown session {id[:64]!r}")

    async def look(self, id: str, token: str | None, action: Action) -> Session:
        """For a call that the session's app may make too, with its key."""
        if is_key(token):
            return await self.read_for_app(id, token)
        return await self.read(id, token, action)

    async def change(self, id: str, token: str | None, action: Action, rule: Rule) -> Session:
        """Applies a rule, and returns the session as it is when it next waits for the person."""
        async with self._turn(id, token, action) as session:
            return await self.apply(session, rule)

    async def apply(self, session: Session, rule: Rule) -> Session:
        """Applies a rule, for a caller whose token has been checked."""
        try:
            while True:
                if not session.flow.personal:  # No request may get round what is due.
                    session = await self._advance(session)
                if await self._take(session, rule(session)):
                    return await self._advance(session)
                session = await self._repository.load(session.id)
        except ConflictError as conflict:
            raise SessionConflictError(conflict, await self._advance(session)) from None

    async def offer_refinements(self, id: str, token: str | None, revision: int) -> Session:
        async with self._turn(id, token, "sliders") as session:
            session = await self.apply(session, lambda s: rules.refinable(s, revision))
            if session.offered:
                return session
            offered = await self._proposer.refinements(session)
            return await self.apply(session, lambda s: rules.offer(s, revision, offered))

    async def append(self, session: Session, event: events.Event) -> bool:
        """Adds an event that the person didn't ask for. False if the log has changed meanwhile."""
        return await self._append(session, [event])

    async def erase_all(self, owner: events.Owner) -> int:
        count = 0
        async for id in self._repository.owned_by(owner):
            count += await self._repository.erase(id, owner, app=owner.app)
        return count

    @asynccontextmanager
    async def _turn(self, id: str, token: str | None, action: Action) -> AsyncIterator[Session]:
        """One request of a session is worked on at a time, and only that one counts as load."""
        async with self._locks.setdefault(id, asyncio.Lock()):
            with self._admission.load.holding():
                session = await self.read(id, token, action)
            with self._working_on(session):
                yield session

    def _working_on(self, session: Session) -> AbstractContextManager[None]:
        """A slow model's step may wait for pictures, which says nothing of the room for others."""
        slow = self._images.pace.is_slow(session.created.model_version)
        return self._admission.load.holding(0 if slow else 1)

    async def _take(self, session: Session, event: events.Event | None) -> bool:
        """A request that has already taken effect is acknowledged as surely as a new one."""
        if event is None:
            return await self._repository.confirm(session)
        session.flow.require_room(session, event, self._max_events)
        if not isinstance(event, events.BestMarked | events.BestCleared):
            self._ahead.end(session.id)
        return await self._append(session, [event])

    async def _advance(self, session: Session) -> Session:
        while added := await self._next_events(session):
            if not await self._append(session, added):
                session = await self._repository.load(session.id)
        return session

    async def _append(self, session: Session, added: list[events.Event]) -> bool:
        change = await self._host.recording(session, added)
        notice = await self._webhooks.announcing(session, added[-1])
        change = change._replace(writes=[*change.writes, *notice])
        if (stored := await self._repository.append(session, change)) and notice:
            self._webhooks.woken.set()
        return stored

    async def _next_events(self, session: Session) -> list[events.Event]:
        added = await session.flow.next_events(session, self._host)
        version = session.created.model_version
        fast = self._images.pace.is_fast(version)  # Then `Screens` sees to its pictures.
        if added and not fast and isinstance(shown := added[-1], events.Shown):
            pictures = [*shown.latents, *[shown.estimate] * session.allows("estimate")]
            after = session.copy().extend(added)
            self._images.order(session.id, version, [*_first_target(after), *pictures])
            self._ahead.begin(after)
        return added


def _first_target(session: Session) -> list[Latents]:
    """A target that has yet to be drawn. Its question can't be answered without it."""
    target = None if session.history else session.flow.display(session).target
    source = target and session.source(target)
    return [source] if isinstance(source, np.ndarray) else []


def require_token(token: str | None, token_hash: str) -> None:
    if token is None:
        raise UnauthorizedError("this call needs the session's token as a bearer token")
    if not matches(token, token_hash):
        raise UnauthorizedError("this token doesn't open this session")
