"""Asks the reward service what a session should show next."""

import asyncio
import io
from dataclasses import replace

from PIL import Image
from pydantic_core import to_json

from pbig.rpc.clients import RewardClient, Step
from pbig.rpc.codec import encode_interviewer, encode_tensor
from pbig.search.features import REMEMBERED_ANSWERS, features_of
from pbig.search.learned import pinned
from pbig.search.questions import Observation
from pbig.search.registry import find_strategy
from pbig.sessions import events
from pbig.sessions.state import Session
from pbig.v1 import reward_pb2
from pbig_orchestrator.image_cache import ImageCache


class Proposer:
    def __init__(self, reward: RewardClient, images: ImageCache) -> None:
        self._reward, self._images = reward, images

    async def query(self, session: Session) -> events.Shown:
        step = await self._step(session)
        last = step.history[-1].features if step.history else None
        proposal = await self._reward.propose(step)
        query = proposal.select(session.created.seed, step.turn)
        # A picture that the person steered to stays on screen until their next answer.
        kept = isinstance(session.log[-1], events.Adjusted)
        return events.Shown(
            query_id=events.new_query_id(),
            estimate=step.estimate if kept and step.estimate is not None else proposal.estimate,
            question=query.question,
            latents=list(query.latents),
            progress=proposal.progress,
            strategy_revision=proposal.revision,
            features=[] if last is None or session.history[-1] in session.features else list(last),
        )

    async def refinements(self, session: Session) -> events.Offered:
        refinements = await self._reward.refine(await self._step(session))
        return events.Offered(
            latents=[session.latent(session.frame.estimate), *refinements.alternatives],
            sliders=list(refinements.sliders),
        )

    async def _step(self, session: Session) -> Step:
        step = step_of(session)
        if not find_strategy(session.created.strategy).takes_features(session.space):
            return step
        recent = session.history[-REMEMBERED_ANSWERS:]
        return replace(step, history=[await self._perceived(session, told) for told in recent])

    async def _perceived(self, session: Session, told: Observation) -> Observation:
        """The log lacks only the newest answer's features, and its pictures are still cached."""
        if logged := session.features.get(told):
            return told.with_features(logged)
        version = session.created.model_version
        files = await asyncio.gather(
            *(self._images.image(session.id, version, latent) for latent in told.latents)
        )
        images = (Image.open(io.BytesIO(file)) for file in files)
        return told.with_features(await asyncio.to_thread(features_of, images))


def step_of(session: Session) -> Step:
    created, last = session.created, session.log[-1]
    search = reward_pb2.Search(
        id=session.id,
        model_version=created.model_version,
        has_discriminator=created.has_discriminator,
        strategy=created.strategy,
        settings=to_json(created.settings).decode(),
        seed=created.seed,
        artifact=pinned(created, find_strategy(created.strategy).artifact) or "",
        choices=created.choices,
        parts=bool(created.parts),
        interviewer=encode_interviewer(session.interviewer) if session.interviewer else None,
        start=None if session.start is None else encode_tensor(session.start[None]),
    )
    estimate = session.start
    if isinstance(last, events.Adjusted):
        estimate = last.latents[0]
    elif session.frames and not isinstance(last, events.Restarted):
        estimate = session.latent(session.frame.estimate)
    turn = len(session.queries)
    return Step(search, session.space, session.history, estimate, turn)
