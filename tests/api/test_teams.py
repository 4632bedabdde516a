"""pbig inside a team's own app: API keys, their users, and where people may be sent."""

import subprocess
import sys

import httpx
import pytest

from pbig.client import ApiError, Client
from pbig.errors import InvalidInputError
from pbig.runtime.settings import load_settings
from pbig_orchestrator.settings import OrchestratorSettings
from tests.support.client import assert_problem
from tests.support.processes import CHECKOUT, KEY, bearer, environment, run_pbig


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


def test_the_example(service, tmp_path):
    output = subprocess.check_output(
        [sys.executable, CHECKOUT / "examples" / "team_backend.py"],
        env=environment(url=service.url, key=new_key(service, "example")),
        cwd=tmp_path,
    )
    assert output.endswith(b"Erased 1\n")
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"\x89PNG"]
