"""The places where a benchmark's trials can run. Each gives the same results."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress

from pbig.errors import PbigError, UnavailableError
from pbig.evaluation.protocol import TrialResult, TrialSpec
from pbig.evaluation.trial import play
from pbig.models.settings import PretrainedSettings
from pbig.runtime.compute import torch_executor
from pbig_cli.jobs import read_job
from pbig_cli.server import Server

# Enough to keep many workers busy, and few enough to poll.
_MOST_IN_FLIGHT = 64

Save = Callable[[TrialSpec, TrialResult], None]
Advance = Callable[[int], None]  # Takes a number of further answers.


def run_here(
    specs: list[TrialSpec], settings: PretrainedSettings, threads: int, save: Save, advance: Advance
) -> None:
    stopping = threading.Event()

    def on_answer(_: int) -> None:
        if stopping.is_set():
            raise CancelledError
        advance(1)

    with torch_executor(threads, 1) as pool:
        try:
            list(pool.map(lambda spec: save(spec, play(spec, settings, on_answer)), specs))
        finally:
            stopping.set()


def run_on_workers(specs: list[TrialSpec], server: Server, save: Save, advance: Advance) -> None:
    """Each trial is a job, which is removed once its result is saved or the run is stopped."""
    waiting = specs[::-1]
    in_flight: dict[str, TrialSpec] = {}
    try:
        while waiting or in_flight:
            while waiting and len(in_flight) < _MOST_IN_FLIGHT:
                body = {"kind": "trial"} | waiting[-1].model_dump(mode="json")
                id = server.call("POST", "/v1/jobs", body)["id"]
                in_flight[id] = waiting.pop()
            time.sleep(0.5)
            with suppress(UnavailableError):
                for job in [read_job(server, id) for id in in_flight]:
                    if job.status == "succeeded":
                        spec = in_flight.pop(job.id)
                        save(spec, TrialResult.model_validate(job.result))
                        advance(spec.answers)
                        server.call("DELETE", f"/v1/jobs/{job.id}")
                    elif job.ended:
                        raise PbigError(f"a trial's job {job.status}: {job.message}")
    finally:
        with suppress(PbigError):
            for id in in_flight:
                server.call("POST", f"/v1/jobs/{id}/cancel")
                server.call("DELETE", f"/v1/jobs/{id}")
