"""Simulated participants in studies, over HTTP, a fifth of them clicking at random.

    flags    200 people complete a two-arm study. Who is flagged, and is each answer exported once?
    shared   Shared searches with and without the clickers, at the same number of careful answers.

Careful people see only the pictures, by the VGG16 judge at 64 pixels, and read no instruction.
Clickers report the same response times, so those don't give them away.
"""

import argparse
import asyncio
import csv
import io
from collections import Counter

import aiohttp
import numpy as np
import torch
import uvloop
from load import Crowd, bearer
from stack import Stack

from pbig.evaluation.calibration import calibrate
from pbig.evaluation.judges import load_judge, relative_distances
from pbig.evaluation.people import PersonSpec
from pbig.evaluation.person import answer
from pbig.evaluation.results import Interval
from pbig.models.catalog import BUNDLED
from pbig.models.folder import read_folder
from pbig.models.folder_model import FolderModel
from pbig.models.images import decode_picture

ANSWERS = 40


class People(Crowd):
    def __init__(self, http):
        super().__init__(http)
        self.judge, self.acknowledged = load_judge("vgg16", 64), Counter()
        self.scales = calibrate(FolderModel(read_folder(BUNDLED / "faces")), self.judge)

    async def see(self, *urls):
        files = await asyncio.gather(*(self.send("GET", url) for url in urls))
        return self.judge.see(np.stack([decode_picture(file, 128) for file in files]))

    async def open(self, **fields):
        body = {"name": "Simulated", "model": "faces", "answers": ANSWERS} | fields
        return f"/v1/studies/{(await self.send('POST', '/v1/studies', json=body))['id']}"

    async def enter(self, study):
        return await self.send("POST", f"{study}/join", json={"consent": True})

    async def complete(self, view, options, rng):
        """A clicker has `options` to pick from."""
        path, headers = f"/v1/sessions/{view['id']}/answers", bearer(view)
        wanted = options or await self.see(view["target"]["image"])
        while query := view["query"]:
            if options:
                choice = options[rng.integers(len(options))]
            else:
                distances = relative_distances(
                    await self.see(*query["images"]), wanted, self.scales
                )
                choice = answer(PersonSpec(), distances[:, 0], rng)
            body = {
                "query_id": query["id"],
                "choice": choice,
                "milliseconds": int(rng.lognormal(7.8, 0.4)),
            }
            view = await self.send("POST", path, json=body, headers=headers)
            self.acknowledged[view["id"], query["id"], str(choice)] += 1

    async def rows(self, study, table):
        async with self.http.get(f"{study}/export?table={table}") as reply:
            return list(csv.DictReader(io.StringIO(await reply.text())))


def clicks(number):
    """Half of the clickers use only the pictures, and half all four buttons."""
    return [0, 1, "equal", "neither"][: 2 + 2 * (number % 2)]


async def flags(people, given):
    arms = [{"name": "ideal-point"}, {"name": "paper", "strategy": "pbig"}]
    study = await people.open(mode="viewed", participants=200, arms=arms, seed=0)
    room, clickers = asyncio.Semaphore(3), set()

    async def person(number):
        async with room:
            view, options = await people.enter(study), number % 5 == 0 and clicks(number)
            clickers.update([view["id"]] if options else [])
            await people.complete(view, options, np.random.default_rng(number))

    await asyncio.gather(*map(person, range(200)))
    rows = Counter(
        (r["participant"], r["query_id"], r["choice"]) for r in await people.rows(study, "answers")
    )
    print(
        f"{people.acknowledged.total()} answers acknowledged;",
        f"the export is the same: {rows == people.acknowledged}",
    )
    listed = await people.rows(study, "participants")
    print("by arm and status:", dict(Counter((row["arm"], row["status"]) for row in listed)))
    for name, clicking in (("clickers", True), ("careful", False)):
        flagged = [row["flags"] for row in listed if (row["participant"] in clickers) == clicking]
        print(
            f"{name}: {sum(map(bool, flagged))} of {len(flagged)} flagged", dict(Counter(flagged))
        )


async def shared(people, given):
    async def distance(seed, clickers):
        study = await people.open(mode="shared", participants=4 + clickers, seed=seed)
        views = [await people.enter(study) for _ in range(4 + clickers)]
        await asyncio.gather(
            *(
                people.complete(view, i == 4 and clicks(seed), np.random.default_rng([seed, i]))
                for i, view in enumerate(views)
            )
        )
        while (search := (await people.send("GET", f"{study}/progress"))["searches"][0])[
            "catching_up"
        ]:
            await asyncio.sleep(0.5)
        seen = [await people.see(search[name]) for name in ("image", "target_image")]
        return relative_distances(*seen, people.scales)[0, 0]

    pairs = [
        await asyncio.gather(distance(seed, 0), distance(seed, 1)) for seed in range(given.targets)
    ]
    without, among = np.array(pairs).T
    change = Interval.of(among - without).text("+.3f")
    print(f"4 careful: {without.mean():.3f}; with a clicker: {among.mean():.3f}; change {change}")


async def measure(stack, given):
    async with aiohttp.ClientSession(stack.url, headers=stack.operator) as http:
        people = People(http)
        await {"flags": flags, "shared": shared}[given.what](people, given)
        print("errors:", dict(people.errors))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["flags", "shared"])
    parser.add_argument("--targets", type=int, default=24)
    given = parser.parse_args()
    torch.set_num_threads(1)
    with Stack() as stack:
        uvloop.run(measure(stack, given))


if __name__ == "__main__":
    main()
