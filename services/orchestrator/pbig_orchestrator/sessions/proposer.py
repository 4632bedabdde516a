"""Asks the reward service what a session should show next."""

import json

from pbig.rpc.clients import RewardClient, Step
from pbig.rpc.codec import encode_tensor
from pbig.search.seeds import Stream
from pbig.search.selection import select_query
from pbig.v1 import reward_pb2
from pbig_orchestrator.sessions import events, rules
from pbig_orchestrator.sessions.state import Session


class Proposer:
    def __init__(self, reward: RewardClient) -> None:
        self._reward = reward

    async def query(self, session: Session) -> events.Shown:
        step = step_of(session)
        proposal = await self._reward.propose(step)
        rng = Stream.SELECT.rng(session.created.seed, step.turn)
        # A picture that the person steered to stays on screen until their next answer.
        kept = isinstance(session.log[-1], events.Adjusted)
        return events.Shown(
            query_id=rules.new_query_id(),
            estimate=step.estimate if kept and step.estimate is not None else proposal.estimate,
            latents=list(select_query(proposal, step.choices, rng)),
            progress=proposal.progress,
        )

    async def refinements(self, session: Session) -> events.Offered:
        refinements = await self._reward.refine(step_of(session))
        return events.Offered(
            latents=[session.latent(session.frame.estimate), *refinements.alternatives],
            sliders=list(refinements.sliders),
        )


def step_of(session: Session) -> Step:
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
        start=None if session.start is None else encode_tensor(session.start[None]),
    )
    estimate = session.start
    if isinstance(last, events.Adjusted):
        estimate = last.latents[0]
    elif session.frames and not isinstance(last, events.Restarted):
        estimate = session.latent(session.frame.estimate)
    turn = len(session.queries)
    return Step(search, session.space, session.history, estimate, created.choices, turn)
