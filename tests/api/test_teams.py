"""pbig inside a team's own app: API keys, their users, and where people may be sent."""

import re
import subprocess
import sys

import httpx
import pytest

from pbig.client import ApiError, Client
from pbig.errors import InvalidInputError
from pbig.runtime.settings import load_settings
from pbig_orchestrator.settings import OrchestratorSettings
from tests.support.client import assert_problem
from tests.support.launching import FORKED
from tests.support.processes import (
    CHECKOUT,
    KEY,
    Up,
    bearer,
    environment,
    eventually,
    free_port,
    operator,
    run_pbig,
)
from tests.support.studies import Study


@pytest.fixture(scope="module")
def service(start_orchestrator):
    with start_orchestrator(admin_key=KEY, return_urls="https://app.example.com/avatar") as service:
        yield service


def call(service, method, path, token=KEY, **options):
    headers = bearer(token)
    return httpx.request(method, service.url + path, headers=headers, timeout=60, **options)


def new_key(service, app):
    return call(service, "POST", "/v1/keys", json={"app": app}).json()["key"]


def test_a_key_made_by_command_works_until_it_is_revoked(service, home, redis_server):
    def keys(*command):
        return run_pbig(home, "keys", *command, url=service.url, admin_key=KEY).stdout

    key = keys("create", "shop").strip()
    with Client(service.url, key) as pbig:
        session = pbig.start("faces")
        assert_problem(call(service, "GET", "/v1/keys", key), 401, "admin key")
        id = key.split("_")[1]
        assert id in keys("list")
        assert key.encode() not in redis_server.client.get(f"pbig:record:key:{id}")
        assert_problem(call(service, "POST", "/v1/sessions", key + "x", json={}), 401, "wrong")

        assert "Revoked" in keys("revoke", id)
        with pytest.raises(ApiError, match="wrong, or has expired"):
            pbig.start("faces")
        assert session.answer(0).answers == 1


def test_an_app_lists_and_erases_its_own_users_sessions_alone(service):
    user = "Zoë / 42?&#"
    with (
        Client(service.url, new_key(service, "a")) as first,
        Client(service.url, new_key(service, "a")) as rotated,
        Client(service.url, new_key(service, "b")) as other,
    ):
        mine = [first.start("faces", user_id=user) for _ in range(2)]
        kept = [first.start("faces", user_id="someone else"), other.start("faces", user_id=user)]
        mine[0].finish()
        assert {(s.id, s.status) for s in rotated.sessions(user)} == {
            (mine[0].view.id, "finished"),
            (mine[1].view.id, "active"),
        }
        assert (rotated.erase(user), list(first.sessions(user))) == (2, [])
        for session in mine:
            with pytest.raises(ApiError, match="deleted"):
                session.refresh()
        assert [session.answer(0).answers for session in kept] == [1, 1]


def test_a_key_reads_its_apps_sessions_results_and_latents(service, redis_server):
    with (
        Client(service.url, new_key(service, "reader")) as first,
        Client(service.url, new_key(service, "reader")) as pbig,
    ):
        session, other = first.start("faces", language="de"), first.start("faces", user_id="u")
        id = session.view.id
        assert session.answer(1) == pbig.view(id)
        assert session.view.language == "de"
        with pytest.raises(ApiError, match="isn't finished"):
            pbig.result(id)
        session.finish()
        eventually(lambda: redis_server.client.exists(f"pbig:record:archived:{id}"))

        own = call(service, "GET", f"/v1/sessions/{id}/export", session.token).json()
        assert (pbig.latent(id), pbig.export(id).events) == (own["latent"], own["events"])
        assert pbig.result(id) == pbig.image(session.view.result.image)
        assert [estimate.answers for estimate in pbig.estimates(id)] == [0, 1]
        listed = {found.id: found for found in pbig.all_sessions()}
        assert listed == {id: pbig.summary(id) for id in (id, other.view.id)}
        assert (listed[id].user_id, listed[other.view.id].user_id) == (None, "u")

        for _ in range(2):
            pbig.erase_session(id)
        pbig.erase_session(other.view.id)
        with pytest.raises(ApiError, match="deleted"):
            pbig.view(id)
        assert list(pbig.all_sessions()) == list(pbig.sessions("u")) == []
        assert not redis_server.client.exists("pbig:index:app-sessions:reader")


def test_a_new_link_leaves_the_open_window_working(service, redis_server):
    with Client(service.url, new_key(service, "linker")) as pbig:
        window, other = pbig.start("faces"), pbig.start("faces")
        id, before = window.view.id, window.answer(0)
        again = pbig.resume(id)
        assert again.link == f"/#session={id}.{again.token}" != window.link
        assert again.view == before
        assert window.undo().answers == 0  # Its revision still holds.
        again.refresh()
        again.finish()
        eventually(lambda: redis_server.client.exists(f"pbig:record:archived:{id}"))
        token = re.fullmatch(rf"/#session={id}\.([\w-]+)", pbig.link(id))[1]
        assert call(service, "GET", f"/v1/sessions/{id}", token).json()["status"] == "finished"
        assert window.refresh() == again.view

        reply = call(service, "GET", f"/v1/sessions/{other.view.id}", token)
        assert_problem(reply, 401, "doesn't open")
        assert_problem(call(service, "POST", f"/v1/sessions/{id}/links", token), 401, "API key")


def test_to_a_key_all_other_sessions_are_like_one_that_never_was(service, redis_server):
    key, rival = new_key(service, "admin"), new_key(service, "rival")
    guest = call(service, "POST", "/v1/guest-links", json={}).json()["token"]
    erased, damaged, *others = (
        call(service, "POST", "/v1/sessions", token, json={"model": "faces"}).json()["id"]
        for token in (rival, rival, rival, guest, KEY)
    )
    call(service, "DELETE", f"/v1/sessions/{erased}", rival)
    redis_server.client.rpush(f"pbig:log:session:{damaged}", "{}")
    with operator(service.url) as http:
        participant = Study(http).join().id

        def replies(id):
            found = [
                http.request(method, f"/v1/sessions/{id}{path}", headers=bearer(key), json=body)
                for method, path, body in [
                    *(("GET", path, None) for path in ("", "/summary", "/export", "/estimates")),
                    ("POST", "/links", None),
                    ("DELETE", "", None),
                    ("POST", "/finish", {"revision": 2}),
                ]
            ]
            return [(reply.status_code, reply.text.replace(id, "ID")) for reply in found]

        unknown = replies("0" * 24)
        assert [status for status, _ in unknown] == [404] * 6 + [401]
        for id in (erased, damaged, *others, participant):
            assert replies(id) == unknown
    assert call(service, "GET", "/v1/sessions?all=true", key).json() == {"sessions": []}
    assert_problem(call(service, "GET", f"/v1/sessions/{damaged}", rival), 500, "damaged")
    assert call(service, "DELETE", f"/v1/sessions/{damaged}", rival).status_code == 204


@pytest.mark.parametrize(
    ("method", "query"), [("GET", ""), ("GET", "all=true&user_id=a"), ("DELETE", "all=true")]
)
def test_a_missing_user_id_never_stands_for_everybody(service, method, query):
    assert_problem(call(service, method, f"/v1/sessions?{query}"), 422, "user_id")


def test_guests_and_session_tokens_act_for_no_user(service):
    guest = call(service, "POST", "/v1/guest-links", json={}).json()["token"]
    own = call(service, "POST", "/v1/sessions", guest, json={"model": "faces"}).json()["token"]
    body = {"model": "faces", "user_id": "a"}
    assert_problem(call(service, "POST", "/v1/sessions", guest, json=body), 401, "API key")
    for token in (guest, own):
        for method in ("GET", "DELETE"):
            assert_problem(call(service, method, "/v1/sessions?user_id=a", token), 401, "API key")


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://APP.example.com:443/avatar", True),
        ("https://app.example.com/avatar/done?a=1#b", True),
        ("https://app.example.com/avatars", False),
        ("https://app.example.com/avatar/../admin", False),
        ("https://app.example.com/avatar/%2e%2e/admin", False),
        ("https://app.example.com.example.org/avatar", False),
        ("https://app.example.com@example.org/avatar", False),
        ("http://app.example.com/avatar", False),
        ("javascript:alert(1)", False),
    ],
)
def test_a_return_url_must_be_under_an_allowed_one(service, url, allowed):
    reply = call(service, "POST", "/v1/sessions", json={"model": "faces", "return_url": url})
    assert reply.status_code == 201 if allowed else "return_url" in reply.json()["detail"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"public_url": "https://a.example.com/pbig"}, "needs `pbig serve` with PBIG_ADMIN_KEY"),
        ({"allowed_origins": "https://a.example.com/app"}, "an origin has no path"),
        ({"frame_ancestors": "*"}, "PBIG_FRAME_ANCESTORS"),
    ],
)
def test_an_unsafe_setting_is_refused(settings, cause):
    with pytest.raises(InvalidInputError, match=cause):
        load_settings(OrchestratorSettings, **settings)


def test_the_example_runs_on_a_fresh_pbig_as_its_instructions_say(tmp_path):
    example, port = CHECKOUT / "examples" / "team_backend.py", free_port()
    command = re.search(r"pbig (keys create .*?) +#", example.read_text("utf-8"))[1]

    def run(**settings):
        return subprocess.run(
            [sys.executable, example],
            env=environment(url=up.url, **settings) | {"PORT": str(port)},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )

    with Up(tmp_path / "home", admin_key="", program=FORKED) as up:
        arguments = command.replace("8244", str(port)).split()
        key, secret = run_pbig(
            up.ready().folder, *arguments, url=up.url, admin_key=""
        ).stdout.split()
        told, asked = run(key=key, webhook_secret=secret), run(key=key)
    assert f"Send the person to {up.url}/#session=" in told.stdout, told.stderr
    assert "The webhook says that user-42 finished after 3 answers" in told.stdout
    assert told.stdout.endswith("Erased 1\n")
    assert asked.stdout.endswith("Erased 1\n")
    assert [path.read_bytes()[:4] for path in tmp_path.glob("*.png")] == [b"\x89PNG"] * 2
    assert command in run().stderr
