"""Creates sessions and moves them on. Any replica can take any session at any point."""

import asyncio
import json
import secrets
from collections.abc import Callable, Mapping
from weakref import WeakValueDictionary

from prometheus_client import Counter

from pbig.models.catalog import Aid
from pbig.rpc.clients import ModelInfo, RewardClient, Step
from pbig.rpc.codec import encode_tensor
from pbig.runtime.load import Load
from pbig.search.seeds import Stream
from pbig.search.selection import select_query
from pbig.search.settings import parse_settings
from pbig.search.space import Latents
from pbig.v1 import reward_pb2
from pbig_orchestrator.errors import ConflictError, UnauthorizedError
from pbig_orchestrator.painter import Painter
from pbig_orchestrator.sessions import events, rules
from pbig_orchestrator.sessions.repository import Repository
from pbig_orchestrator.sessions.state import Session
from pbig_orchestrator.tokens import hash_token, matches, new_token

_EVENTS = Counter("pbig_session_events", "Events appended to session logs", ["type"])

for kind in ("created", "answered", "finished"):
    _EVENTS.labels(kind)

Rule = Callable[[Session], events.Event | None]


class Sessions:
    def __init__(
        self, repository: Repository, reward: RewardClient, painter: Painter, load: Load
    ) -> None:
        self._repository, self._reward, self._painter, self._load = (
            repository,
            reward,
            painter,
            load,
        )
        # Conditional appends make concurrent writers safe. These only spare them repeated steps.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def create(
        self,
        model: ModelInfo,
        *,
        aid: str | None,
        start: Latents | None,
        strategy: str,
        choices: int,
        condition: Mapping[str, str | None],
        seed: int | None,
        practice: bool,
        owner: events.Owner | None,
        return_url: str | None,
    ) -> tuple[Session, str]:
        """Returns the session and its token. Nothing is stored until its first query exists.

        `aid` is the id of the warm start or the embedding, whichever the strategy uses.
        """
        token, space = new_token(), model.space.given(condition)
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
        session = Session(secrets.token_hex(12), created)
        with self._load.holding():
            session.apply(await self._next_query(session))
            await self._repository.create(session)
        _EVENTS.labels(created.type).inc()
        return session, token

    async def read(self, id: str, token: str | None) -> Session:
        """The session as it is stored, which may be waiting for its next query."""
        session = await self._repository.load(id)
        if token is None:
            raise UnauthorizedError("this call needs the session's token as a bearer token")
        if not matches(token, session.created.token_hash):
            raise UnauthorizedError("this token doesn't open this session")
        return session

    async def change(self, id: str, token: str | None, rule: Rule) -> Session:
        """Applies a rule, and returns the session with a query open unless it is finished."""
        async with self._locks.setdefault(id, asyncio.Lock()):
            with self._load.holding():
                session = await self.read(id, token)
                try:
                    while not await self._apply(session, rule):
                        session = await self._repository.load(id)
                except ConflictError as conflict:
                    conflict.session = await self._advance(session)
                    raise
                return await self._advance(session)

    async def offer_refinements(self, id: str, token: str | None, revision: int) -> Session:
        session = await self.change(id, token, lambda s: rules.refinable(s, revision))
        if session.offered:
            return session
        refinements = await self._reward.refine(_step(session))
        offered = events.Offered(
            latents=[session.frame.shown.estimate, *refinements.alternatives],
            sliders=list(refinements.sliders),
        )
        return await self.change(id, token, lambda s: rules.offer(s, revision, offered))

    async def erase(self, id: str, token: str | None) -> None:
        await self._repository.erase(id, (await self.read(id, token)).created.owner)
        _EVENTS.labels("erased").inc()

    async def erase_all(self, owner: events.Owner) -> int:
        count = 0
        async for id in self._repository.owned_by(owner):
            await self._repository.erase(id, owner)
            count += 1
        _EVENTS.labels("erased").inc(count)
        return count

    async def _apply(self, session: Session, rule: Rule) -> bool:
        """A request that has already taken effect is acknowledged as surely as a new one."""
        if event := rule(session):
            return await self._append(session, event)
        return await self._repository.confirm(session)

    async def _advance(self, session: Session) -> Session:
        while session.awaits_query:
            if not await self._append(session, await self._next_query(session)):
                session = await self._repository.load(session.id)
        return session

    async def _append(self, session: Session, event: events.Event) -> bool:
        if stored := await self._repository.append(session, event):
            _EVENTS.labels(event.type).inc()
        return stored

    async def _next_query(self, session: Session) -> events.Shown:
        step = _step(session)
        proposal = await self._reward.propose(step)
        rng = Stream.SELECT.rng(session.created.seed, step.turn)
        # A picture that the person steered to stays on screen until their next answer.
        kept = isinstance(session.log[-1], events.Adjusted)
        shown = events.Shown(
            query_id=rules.new_query_id(),
            estimate=step.estimate if kept and step.estimate is not None else proposal.estimate,
            latents=list(select_query(proposal, step.choices, rng)),
            progress=proposal.progress,
        )
        self._painter.order(session.created.model_version, shown.pictures)
        return shown


def aid_of(strategy: str) -> Aid:
    return "warm-start" if strategy == "pbig" else "embedding"


def _step(session: Session) -> Step:
    created, last = session.created, session.log[-1]
    search = reward_pb2.Search(
        id=session.id,
        model_version=created.model_version,
        has_discriminator=created.has_discriminator,
        strategy=created.strategy,
        settings=json.dumps(created.settings),
        seed=created.seed,
        warm_start=created.warm_start or "",
        embedding=created.embedding or "",
        start=None if created.start is None else encode_tensor(created.start[None]),
    )
    estimate = session.frame.shown.estimate if session.frames else created.start
    if isinstance(last, events.Adjusted):
        estimate = last.latents[0]
    turn = len(session.queries)
    return Step(search, session.space, session.history, estimate, created.choices, turn)
