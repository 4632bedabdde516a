"""Creates sessions and moves them on. Any replica can take any session at any point."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol
from weakref import WeakValueDictionary

from pbig.errors import ConflictError, ForbiddenError
from pbig.rpc.clients import ModelInfo
from pbig.runtime.load import Load
from pbig.search.seeds import Stream, read_seed
from pbig.search.space import Latents, SearchSpace
from pbig.sessions import events, rules
from pbig.sessions.flow import SearchServices
from pbig.sessions.rules import Rule
from pbig.sessions.state import Action, Session
from pbig.studies.logs import begin_session
from pbig_orchestrator.errors import UnauthorizedError
from pbig_orchestrator.image_cache import ImageCache
from pbig_orchestrator.limits import Limits
from pbig_orchestrator.repositories.sessions import Change, SessionRepository
from pbig_orchestrator.sessions.proposer import Proposer
from pbig_orchestrator.tokens import hash_token, matches, new_token


class FlowHost(SearchServices, Protocol):
    """Offers flows their services, and knows which other records follow a session's log."""

    async def recording(self, session: Session, added: list[events.Event]) -> Change:
        """The events, with whatever else must be written in their commit."""


class SessionConflictError(ConflictError):
    """A conflict, with the session as it now is, so that the caller can catch up."""

    def __init__(self, message: str, session: Session) -> None:
        super().__init__(message)
        self.session = session


class Sessions:
    def __init__(
        self,
        repository: SessionRepository,
        proposer: Proposer,
        host: FlowHost,
        images: ImageCache,
        limits: Limits,
        load: Load,
        max_events: int,
    ) -> None:
        self._repository, self._proposer, self._host = repository, proposer, host
        self._images, self._limits, self._load = images, limits, load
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
        seed: int | None,
        practice: bool,
        owner: events.Owner | None,
        return_url: str | None,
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
            start=start,
            owner=owner,
            return_url=return_url,
            choices=choices,
            seed=seed,
            target=space.sample(1, Stream.TARGET.rng(seed))[0] if practice else None,
        )
        return await self.prepare(secrets.token_hex(12), created), token

    async def prepare(self, id: str, created: events.Created) -> Session:
        """A session with its first query, which isn't stored yet."""
        session = begin_session(id, created)
        with self._load.holding():
            return session.extend(await self._next_events(session))

    async def read(self, id: str, token: str | None, action: Action) -> Session:
        """The session as it is stored, which may be waiting for its next query."""
        session = await self._repository.load(id)
        require_token(token, session.created.token_hash)
        await self._limits.call(id, not session.flow.personal)
        if not session.allows(action):
            raise ForbiddenError("this study doesn't allow that")
        return session

    async def change(self, id: str, token: str | None, action: Action, rule: Rule) -> Session:
        """Applies a rule, and returns the session as it is when it next waits for the person."""
        async with self._turn(id):
            return await self.apply(await self.read(id, token, action), rule)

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
            raise SessionConflictError(str(conflict), await self._advance(session)) from None

    async def offer_refinements(self, id: str, token: str | None, revision: int) -> Session:
        async with self._turn(id):
            session = await self.read(id, token, "sliders")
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
            count += await self._repository.erase(id, owner)
        return count

    @asynccontextmanager
    async def _turn(self, id: str) -> AsyncIterator[None]:
        """One request of a session is worked on at a time, and only that one counts as load."""
        async with self._locks.setdefault(id, asyncio.Lock()):
            with self._load.holding():
                yield

    async def _take(self, session: Session, event: events.Event | None) -> bool:
        """A request that has already taken effect is acknowledged as surely as a new one."""
        if event is None:
            return await self._repository.confirm(session)
        session.flow.require_room(session, event, self._max_events)
        return await self._append(session, [event])

    async def _advance(self, session: Session) -> Session:
        while added := await self._next_events(session):
            if not await self._append(session, added):
                session = await self._repository.load(session.id)
        return session

    async def _append(self, session: Session, added: list[events.Event]) -> bool:
        return await self._repository.append(session, await self._host.recording(session, added))

    async def _next_events(self, session: Session) -> list[events.Event]:
        added = await session.flow.next_events(session, self._host)
        if added and isinstance(shown := added[-1], events.Shown):
            pictures = shown.pictures if session.allows("estimate") else shown.latents
            self._images.order(session.id, session.created.model_version, pictures)
        return added


def require_token(token: str | None, token_hash: str) -> None:
    if token is None:
        raise UnauthorizedError("this call needs the session's token as a bearer token")
    if not matches(token, token_hash):
        raise UnauthorizedError("this token doesn't open this session")
