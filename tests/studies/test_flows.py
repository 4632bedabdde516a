"""Flows are pure logic: these run with no store, server or model."""

import ast
import re
from datetime import UTC, datetime

import numpy as np
import pytest

from pbig.search.registry import BUILT_IN
from pbig.search.space import SearchSpace
from pbig.sessions import events, rules
from pbig.studies.logs import begin_session, read_session
from pbig.studies.modes import MODES
from pbig.studies.rules import rate
from pbig.studies.spec import StudySpec
from pbig.studies.study import Frozen, FrozenArm, Study
from tests.support.processes import CHECKOUT

SPACE = SearchSpace(prior="normal", noise_dim=4)


class RandomQueries:
    async def next_query(self, session):
        estimate, *latents = SPACE.sample(3, np.random.default_rng(session.revision))
        return events.Shown(query_id=events.new_query_id(), estimate=estimate, latents=latents)


def join(**fields):
    spec = StudySpec(name="A", model="m", answers=2, participants=1, **fields)
    arm = FrozenArm(space=SPACE, settings={}, warm_start=None, embedding=None)
    about = {"pbig_version": "", "model_version": "", "has_discriminator": False, "image_size": 8}
    frozen, now = Frozen(space=SPACE, arms=[arm], **about), datetime.now(UTC)
    study = Study(id="s", spec=spec, seed=0, codes={}, created_at=now, opened_at=now, frozen=frozen)
    return begin_session("p", study.created(study.cell(0), "", 0))


async def act(session, event=None):
    """Applies the participant's event, then what follows. Gives the stage and what is in view."""
    session.extend([event] if event else [])
    while added := await session.flow.next_events(session, RandomQueries()):
        session.extend(added)
    return session.flow.stage(session)[0], session.flow.display(session).target is not None


def answer(session):
    return rules.answer(session, session.open_query, 0)


async def test_a_participants_way_and_its_log_read_back():
    session = join(mode="semi-viewed", practice=1, rating=True, viewing_seconds=1e-6)
    assert await act(session) == ("practice", True)
    assert await act(session, answer(session)) == ("ready", True)
    sent = session.flow.on_sending(session, session.flow.target(session))
    assert await act(session, sent(session)) == ("search", False)
    assert await act(session, answer(session)) == ("search", False)
    assert await act(session, answer(session)) == ("rating", False)
    assert await act(session, rate(session, 5)) == ("ended", False)
    entries = list(map(events.encode_event, session.log))
    again = read_session("p", entries)
    assert list(map(events.encode_event, again.log)) == entries
    assert (again.practice_answers, len(again.counted), again.result) == (1, 2, session.result)


async def test_the_mode_in_the_docs_works(monkeypatch):
    page, names = (CHECKOUT / "docs/extending.md").read_text("utf-8"), {}
    exec(re.search(r"## A study mode.*?```python\n(.*?)```", page, re.S)[1], names)
    monkeypatch.setitem(MODES, (flow := names["GlimpseFlow"]()).name, flow)
    session = join(mode=flow.name)
    assert await act(session) == ("search", True)
    assert await act(session, answer(session)) == ("search", False)
    assert await act(session, answer(session)) == ("ended", False)


@pytest.mark.parametrize(
    ("field", "names", "owner"),
    [("mode", MODES, "studies/modes"), ("strategy", BUILT_IN, "search/strategies")],
)
def test_nothing_else_asks_for_a_mode_or_a_strategy_by_name(field, names, owner):
    def names_one(node):
        constants = {n.value for n in ast.walk(node) if isinstance(n, ast.Constant)}
        return field in ast.unparse(node).lower() and constants & set(names)

    files = [f for root in ("src", "services") for f in (CHECKOUT / root).rglob("*")]
    found = [
        f"{file.name}: {ast.unparse(node)}"
        for file in files
        if file.suffix == ".py" and owner not in file.as_posix()
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Compare | ast.Match) and names_one(node)
    ]
    compared = re.compile(rf"\.{field}\s*[!=]==|\[\w+\.{field}\]")
    found += [f.name for f in files if f.suffix == ".js" and compared.search(f.read_text("utf-8"))]
    assert found == []
