"""The reward service's CPU for each kind of step on the page's default screen, without gRPC.

That is `faces`, with four pictures and parts. The answers are random.
"""

import asyncio
import json
import time
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
from trials import print_table

from pbig.models.catalog import Catalog
from pbig.rpc import codec
from pbig.search.blas import one_blas_thread
from pbig.search.questions import Observation
from pbig.search.registry import DEFAULT_STRATEGY, find_strategy
from pbig.v1 import reward_pb2 as pb
from pbig_reward.service import RewardService
from pbig_reward.settings import RewardSettings

SEARCHES, SHORT, LONG = 10, 40, 1000


class Session:
    """Sends what the orchestrator would. Each method gives the milliseconds that its step took."""

    def __init__(self, service, catalog, seed):
        folder = catalog.current()["faces"]
        search = pb.Search(
            id=str(seed),
            model_version=folder.version,
            strategy=DEFAULT_STRATEGY,
            settings=json.dumps(find_strategy(DEFAULT_STRATEGY).complete()),
            seed=seed,
            artifact=catalog.current_id("embedding", folder.version),
            choices=4,
            parts=True,
        )
        self.service, self.rng, self.history = service, np.random.default_rng(seed), []
        self.request = pb.StepRequest(search=search, space=codec.encode_space(folder.space))
        self.keys = [codec.first_key(self.request)]

    async def step(self, method="Propose", cached=True):
        request = self.request
        request.base_key = self.keys[-2] if self.history and cached else b""
        del request.observations[:]
        request.observations.extend(self.history[-1:] if cached else self.history)
        request.turn += 1
        began = time.process_time()
        reply = await getattr(self.service, method)(request, None)
        taken = 1000 * (time.process_time() - began)
        if method == "Propose":
            (self.query,) = codec.decode_proposal(reply).queries
            request.estimate.CopyFrom(reply.estimate)
        return taken

    async def answer(self):
        told = Observation.of(
            self.query.latents, self.rng.integers(4), question=self.query.question
        )
        self.history.append(message := codec.encode_observation(told))
        encoded = message.SerializeToString(deterministic=True)
        self.keys.append(codec.history_key(self.keys[-1], [encoded]))
        return await self.step()

    async def undo(self):
        del self.history[-1], self.keys[-1]
        return await self.step()

    async def miss(self):
        self.request.search.id += " elsewhere"
        return await self.step(cached=False)


async def measure(service, catalog, seed, answers):
    session = Session(service, catalog, seed)
    first, times = await session.step(), [await session.answer() for _ in range(answers)]
    others = [await session.step("Refine"), await session.undo(), await session.miss()]
    return first, mean(times[-SHORT:]), *others


async def main():
    with TemporaryDirectory() as home:
        settings = RewardSettings(home=Path(home))
        service, catalog = RewardService(settings, None), Catalog(settings)
        await service.warm_up()
        short = [await measure(service, catalog, seed, SHORT) for seed in range(SEARCHES)]
        long = await measure(service, catalog, SEARCHES, LONG)
    names = (
        "A first screen",
        f"An answer, of the last {SHORT}",
        "Refinements",
        "An undo",
        "A cache miss",
    )
    rows = zip(names, np.mean(short, 0), long, strict=True)
    print_table(
        ["CPU for", f"{SHORT} answers", f"{LONG:,} answers"],
        [[name, f"{a:.1f} ms", f"{b:.1f} ms"] for name, a, b in rows],
    )


if __name__ == "__main__":
    with one_blas_thread():
        asyncio.run(main())
