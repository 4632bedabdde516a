"""A model that takes its time: its queue, its sizes, and the screens that are drawn ahead."""

import asyncio
import io
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from pbig import client
from pbig.rpc.clients import GeneratorClient
from pbig.rpc.tls import TlsSettings
from tests.support.client import Session, assert_problem
from tests.support.processes import Service, eventually, operator
from tests.support.slow import SIDE, serve_slow_model, wait_until_slow
from tests.support.studies import Study

AHEAD = 'pbig_images_ahead_total{{outcome="{}"}}'
LONG_THOUGHT, QUICK_THOUGHT = 60_000, 100


@pytest.fixture
def slow(tmp_path, offer, http, request):
    yield from serve_slow_model(tmp_path, offer, http, getattr(request, "param", None))


def look(session):
    """Waits for the whole screen, and gives its choices."""
    session.pixels(session.view["estimate"]["image"])
    return [session.http.get(url).content for url in session.view["query"]["images"]]


def test_each_choice_comes_as_it_is_drawn_and_the_estimate_last(slow, http):
    with slow.held() as before:
        session = Session(http, model="slow", choices=4)
        urls = [*session.view["query"]["images"], session.view["estimate"]["image"]]
        for count, url in enumerate(urls, 1):
            slow.allow(before + max(count, 2))  # The first two are asked for together.
            assert session.pixels(url).shape == (SIDE, SIDE, 3)


def test_its_images_are_timed_apart_from_those_that_the_alert_watches(slow, http, orchestrator):
    route = "/v1/images/{id}/{event}/{slot}.png"
    counts = [
        f'pbig_http_seconds_count{{method="GET",route="{name}",status="200"}}'
        for name in (route, f"slow {route}")
    ]
    before = list(map(orchestrator.metric, counts))
    choices = look(Session(http, model="slow"))
    expected = [before[0], before[1] + len(choices) + 1]
    eventually(lambda: list(map(orchestrator.metric, counts)) == expected)


def test_sizes_are_made_from_one_drawing(slow, http):
    session = Session(http, model="slow")
    look(session)
    url = session.do("finish")["result"]["image"]
    with slow.held():
        full = Image.open(io.BytesIO(http.get(url).content))
        assert (full.format, full.width) == ("PNG", SIDE)
        for size, side in [(128, 128), (256, 256), (512, 512), (1024, SIDE)]:
            reply = http.get(f"{url}&size={size}")
            picture = Image.open(io.BytesIO(reply.content))
            assert (reply.headers["content-type"], picture.size) == ("image/jpeg", (side, side))
            assert np.abs(np.float32(picture) - np.float32(full.resize(picture.size))).mean() < 2
    assert_problem(http.get(f"{url}&size=300"), 422, "128, 256, 512 or 1024")
    assert Image.open(io.BytesIO(http.get("/v1/models/slow/thumbnails/0.png").content)).width == 256


def test_a_small_picture_stays_lossless(session, http):
    url = session.view["estimate"]["image"]
    assert http.get(f"{url}&size=256").content == http.get(url).content


def test_a_slow_queue_turns_away_only_its_own_newcomers(slow, start_orchestrator):
    with start_orchestrator(max_load=1) as service, operator(service.url) as http:
        wait_until_slow(http, "slow")
        with slow.held():
            for _ in range(4):
                Session(http, model="slow")
            reply = http.post("/v1/sessions", json={"model": "slow"})
            assert_problem(reply, 503, "waiting for this model")
            assert Session(http).answer(0)["answers"] == 1


def test_the_client_waits_beyond_its_patience_for_a_picture(slow, orchestrator, http, monkeypatch):
    monkeypatch.setattr(client, "_SECONDS", 0.3)
    asked = 'pbig_images_total{source="ordered"}'
    with client.Client(orchestrator.url, patience=0) as pbig, ThreadPoolExecutor(1) as pool:
        with slow.held():
            before, session = orchestrator.metric(asked), pbig.start("slow")
            picture = pool.submit(pbig.image, session.view.query.images[0], 256)
            eventually(lambda: picture.done() or orchestrator.metric(asked) >= before + 3)
        assert Image.open(io.BytesIO(picture.result())).width == 256
        # It would go on to draw ahead, which later tests count.
        assert http.delete(f"/v1/sessions/{session.view.id}").is_success


def test_the_next_screen_is_drawn_while_the_person_thinks(slow, http, orchestrator):
    session, used = Session(http, model="slow"), orchestrator.metric(AHEAD.format("used"))
    for choice in (0, 1):
        drawn = orchestrator.metric(AHEAD.format("drawn"))
        look(session)
        eventually(lambda due=drawn + 4: orchestrator.metric(AHEAD.format("drawn")) == due)
        with slow.held():
            session.answer(choice, milliseconds=LONG_THOUGHT)
            assert all(http.get(url).is_success for url in session.view["query"]["images"])
    assert orchestrator.metric(AHEAD.format("used")) == used + 4
    assert len(session.events("answered")) == 2


@pytest.mark.parametrize("slow", ["shade=light,medium,dark"], indirect=True)
def test_the_screen_after_each_value_in_words_is_drawn_ahead(slow, http, orchestrator):
    drawn = orchestrator.metric(AHEAD.format("drawn"))
    session = Session(http, model="slow", interview=True)
    assert len(look(session)) == 3
    eventually(lambda: orchestrator.metric(AHEAD.format("drawn")) == drawn + 3 * 2)
    with slow.held():
        session.answer(2, milliseconds=QUICK_THOUGHT)
        assert [http.get(url).status_code for url in session.view["query"]["images"]] == [200] * 2


def test_an_answer_ends_the_guessing_and_nothing_is_drawn_twice(slow, http):
    with slow.held() as before:
        slow.allow(before + 5 + 1)
        look(session := Session(http, model="slow", choices=4))
        eventually(lambda: len(slow.drawn) == before + 5 + 1)
        session.answer(0, milliseconds=QUICK_THOUGHT)
    look(session)
    look(Session(http, model="slow", choices=9))  # Any further guess would come before these.
    drawn = slow.drawn[before:]
    assert len(set(drawn)) == len(drawn) <= 5 + 2 + 5 + 10


@pytest.mark.parametrize("case", ["fast model", "quick person", "shared search"])
def test_nothing_is_drawn_ahead_where_it_would_not_pay(slow, http, orchestrator, case):
    if case == "shared search":
        session = Study(http, model="slow", mode="shared").join()
    else:
        session = Session(http, model="faces" if case == "fast model" else "slow")
    session.answer(0, milliseconds=QUICK_THOUGHT if case == "quick person" else LONG_THOUGHT)
    look(session)
    drawn = orchestrator.metric(AHEAD.format("drawn"))
    time.sleep(0.7)
    assert orchestrator.metric(AHEAD.format("drawn")) == drawn


async def test_two_callers_take_a_slow_picture_to_the_same_generator(slow, home, generator):
    latents = slow.folder.space.sample(4, np.random.default_rng(7))
    with Service("generator", home) as second:
        target = f"ipv4:{generator.target},{second.ready().target}"
        callers = [GeneratorClient(target, TlsSettings()) for _ in range(2)]
        for caller in callers:
            await caller.replicas.check()
        before, version = len(slow.drawn), slow.folder.version
        await asyncio.gather(*(c.generate(version, x[None]) for x in latents for c in callers))
        assert len(slow.drawn) == before + len(latents)
        for caller in callers:
            await caller.close()
