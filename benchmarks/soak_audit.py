"""Compares what the API says is stored with what the ledger says was acknowledged."""

import asyncio
from collections import Counter
from contextlib import suppress

from soak_deployment import StuckError, until
from soak_people import RefusedError

FINDINGS = ("lost", "doubled", "changed", "out of order", "never sent")
_READERS = 8


def compare(steps, events):
    """Counts the findings in one session. A step that got no reply may be stored or not."""
    stored, query_id = [], None
    for event in events:
        query_id = event["query_id"] if event["type"] == "answered" else query_id
        if event["type"] in ("answered", "undone", "finished"):
            stored.append(((event["type"], query_id), event))
    sent = {(step.type, step.query_id): step for step in steps}
    copies = Counter(name for name, _ in stored)
    as_stored, as_sent = [n for n in copies if n in sent], [n for n in sent if n in copies]
    return Counter(
        {
            "lost": sum(step.acknowledged and name not in copies for name, step in sent.items()),
            "doubled": copies.total() - len(copies),
            "changed": sum(
                any(event[field] != value for field, value in sent[name].body.items())
                for name, event in stored
                if name in sent and event["type"] == "answered"
            ),
            "out of order": sum(a != b for a, b in zip(as_stored, as_sent, strict=True)),
            "never sent": len(copies) - len(as_stored),
        }
    )


def require_sensitivity(steps, events):
    """Tampers with a copy of a sound log in each way, and insists that it is noticed."""
    first, second, *_ = [i for i, event in enumerate(events) if event["type"] == "answered"]
    one, other = events[first], events[second]
    for finding, replaced in {
        "lost": {first: []},
        "doubled": {first: [one, one]},
        "changed": {first: [one | {"choice": "neither"}]},
        "out of order": {first: [other], second: [one]},
        "never sent": {first: [one | {"query_id": "q"}, one]},
    }.items():
        tampered = [new for i, event in enumerate(events) for new in replaced.get(i, [event])]
        if not compare(steps, tampered)[finding]:
            raise SystemExit(f"the audit missed an answer that was {finding}")


async def audit_sessions(api, ledger):
    """The findings, and how many sessions and stored answers were read."""
    found, sessions, tested = Counter(), iter(ledger.sessions()), False

    async def read():
        nonlocal tested
        for session in sessions:
            steps, events = ledger.steps(session), []
            try:
                path = f"/v1/sessions/{session.id}/export"
                events = (await api.call("GET", path, session.token))["events"]
            except RefusedError as error:
                print(f"session {session.id} can't be read: {error}")
            answers = sum(event["type"] == "answered" for event in events)
            if findings := +compare(steps, events):
                print(f"session {session.id}: {dict(findings)}")
            elif answers > 1 and not tested:
                require_sensitivity(steps, events)
                tested = True
            found.update(findings, sessions=1, answers=answers)

    await asyncio.gather(*(read() for _ in range(_READERS)))
    return found


async def audit_jobs(api, ledger):
    """Waits for the open jobs, and counts the jobs by how they ended."""
    jobs = {}

    async def ended():
        after = ""
        while page := (await api.call("GET", f"/v1/jobs?after={after}"))["jobs"]:
            jobs.update({job["id"]: job for job in page})
            after = page[-1]["id"]
        return all(job["status"] not in ("queued", "running") for job in jobs.values())

    with suppress(StuckError):
        await until(ended, "the jobs to end", 120)
    outcomes = Counter(jobs[id]["status"] if id in jobs else "lost" for id in ledger.jobs())
    return outcomes, sum(job["lost"] > 0 for job in jobs.values())
