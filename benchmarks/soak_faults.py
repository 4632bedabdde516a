"""The faults of a soak run. Each ends once the deployment is whole again.

The first replica of each service is never killed, so that a leak has time to show.
"""

import asyncio
import random
from contextlib import suppress

from soak_deployment import PRIMARY, SERVICES, StuckError, until
from soak_people import submit_job

# A name that doesn't end in "failover" is that of the process that is killed.
FAULTS = ("crash-failover", *SERVICES, "freeze-failover", "sentinel", "replica", "planned-failover")


class Faults:
    def __init__(self, deployment, api, ledger):
        self._deployment, self._api, self._ledger = deployment, api, ledger

    async def cause(self, fault):
        deployment = self._deployment
        primary = await deployment.settled()
        match fault:
            case "crash-failover":
                primary.kill()
                await self._failover(primary)
                await primary.start()
            case "freeze-failover":  # The primary wakes up believing that it still is one.
                primary.running.suspend()
                await self._failover(primary)
                primary.running.resume()
            case "planned-failover":  # The old primary takes writes all the while.
                await deployment.sentinels[0].client.sentinel_failover(PRIMARY)
                await self._failover(primary)
            case "replica":
                await _restart(random.choice([r for r in deployment.redis if r is not primary]))
            case "sentinel":
                await _restart(random.choice(deployment.sentinels[1:]))
            case "worker":
                await self._give_job(worker := deployment.services["worker"][1])
                await _restart(worker)
            case _:
                await _restart(deployment.services[fault][1])
        self._ledger.count("faults", fault)

    async def _failover(self, old):
        async def replaced():
            return await self._deployment.primary() not in (None, old)

        await until(replaced, "a failover")

    async def _give_job(self, worker):
        """Returns when the worker begins a job, or after a while if the other took them all."""
        with worker.log.open() as log:
            log.read()

            async def begun():
                return "job started" in log.read()

            for _ in range(6):
                await submit_job(self._api, self._ledger)
                await submit_job(self._api, self._ledger)
                with suppress(StuckError):
                    await until(begun, "a job", 8)
                    return


async def _restart(process):
    process.kill()
    await asyncio.sleep(1)
    await process.start()
