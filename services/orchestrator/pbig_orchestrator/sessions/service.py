"""Creates sessions and moves them on. Any replica can take any session at any point."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Protocol
from weakref import WeakValueDictionary

from pbig.models.catalog import Aid
from pbig.rpc.clients import ModelInfo
from pbig.runtime.load import Load
from pbig.search.seeds import Stream
from pbig.search.settings import parse_settings
from pbig.search.space import Latents, SearchSpace
from pbig_orchestrator.errors import ConflictError, ForbiddenError, UnauthorizedError
from pbig_orchestrator.limits import Limits
from pbig_orchestrator.painter import Painter
from pbig_orchestrator.sessions import events, rules
from pbig_orchestrator.sessions.proposer import Proposer
from pbig_orchestrator.sessions.repository import Change, Repository
from pbig_orchestrator.sessions.state import Action, Session
from pbig_orchestrator.tokens import hash_token, matches, new_token

Rule = Callable[[Session], events.Event | None]


class Course(Protocol):
    """Leads the sessions that belong to a study."""

    async def next_change(self, session: Session) -> Change | None:
        """What happens without the participant. None when it is their turn."""

    def recording(self, session: Session, event: events.Event) -> Change:
        """A participant's own event, with whatever else it changes."""


class Sessions:
    def __init__(
        self,
        repository: Repository,
        proposer: Proposer,
        course: Course,
        painter: Painter,
        limits: Limits,
        load: Load,
        max_events: int,
    ) -> None:
        self._repository, self._proposer, self._course = repository, proposer, course
        self._painter, self._limits, self._load = painter, limits, load
        self._max_events = max_events
        # Conditional appends make concurrent writers safe. These only spare them repeated steps.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def begin(
        self,
        model: ModelInfo,
        space: SearchSpace,
        *,
        aid: str | None,
        start: Latents | None,
        strategy: str,
        choices: int,
        seed: int | None,
        practice: bool,
        owner: events.Owner | None,
        return_url: str | None,
    ) -> tuple[Session, str]:
        """A session with its first query, which isn't stored yet, and its token.

        `aid` is the id of the warm start or the embedding, whichever the strategy uses.
        """
        token = new_token()
        seed = secrets.randbits(53) if seed is None else seed
        created = events.Created(
            token_hash=hash_token(token),
            model=model.name,
            model_version=model.version,
            has_discriminator=model.has_discriminator,
            space=space,
            strategy=strategy,
            settings=parse_settings(strategy).model_dump(mode="json"),
            warm_start=aid if aid_of(strategy) == "warm-start" else None,
            embedding=aid if aid_of(strategy) == "embedding" else None,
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
        session = Session(id, created)
        with self._load.holding():
            change = await self._next_change(session)
        assert change
        for event in change.events:
            session.apply(event)
        return session

    async def read(self, id: str, token: str | None, action: Action) -> Session:
        """The session as it is stored, which may be waiting for its next query."""
        session = await self._repository.load(id)
        require_token(token, session.created.token_hash)
        await self._limits.call(id, bool(session.terms))
        if not session.allows(action):
            raise ForbiddenError("this study doesn't allow that")
        return session

    async def change(self, id: str, token: str | None, action: Action, rule: Rule) -> Session:
        """Applies a rule, and returns the session as it is when it next waits for the person."""
        async with self._turn(id):
            return await self.apply(await self.read(id, token, action), rule)

    async def apply(self, session: Session, rule: Rule) -> Session:
        """For a caller who has the right to."""
        try:
            while True:
                if session.terms:  # What is due comes first, so that no request can get round it.
                    session = await self._advance(session)
                if await self._take(session, rule(session)):
                    return await self._advance(session)
                session = await self._repository.load(session.id)
        except ConflictError as conflict:
            conflict.session = await self._advance(session)
            raise

    async def offer_refinements(self, id: str, token: str | None, revision: int) -> Session:
        async with self._turn(id):
            session = await self.read(id, token, "sliders")
            session = await self.apply(session, lambda s: rules.refinable(s, revision))
            if session.offered:
                return session
            offered = await self._proposer.refinements(session)
            return await self.apply(session, lambda s: rules.offer(s, revision, offered))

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
        rules.check_room(session, event, self._max_events)
        change = self._course.recording(session, event) if session.terms else Change([event])
        return await self._repository.append(session, change)

    async def _advance(self, session: Session) -> Session:
        while change := await self._next_change(session):
            if not await self._repository.append(session, change):
                session = await self._repository.load(session.id)
        return session

    async def _next_change(self, session: Session) -> Change | None:
        if session.terms:
            change = await self._course.next_change(session)
        else:
            change = Change([await self._proposer.query(session)]) if session.awaits_query else None
        if change and isinstance(shown := change.events[-1], events.Shown):
            pictures = shown.pictures if session.allows("estimate") else shown.latents
            self._painter.order(session.id, session.created.model_version, pictures)
        return change


def require_token(token: str | None, token_hash: str) -> None:
    if token is None:
        raise UnauthorizedError("this call needs the session's token as a bearer token")
    if not matches(token, token_hash):
        raise UnauthorizedError("this token doesn't open this session")


def aid_of(strategy: str) -> Aid:
    return "warm-start" if strategy == "pbig" else "embedding"
