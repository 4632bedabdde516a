"""Who may start a session."""

import httpx
import pytest

from tests.support.client import Session, assert_problem
from tests.support.processes import eventually, run_pbig

ADMIN_KEY = "a-key-for-these-tests"
NEW = {"model": "faces"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def deployed(start_orchestrator):
    with start_orchestrator(admin_key=ADMIN_KEY) as service:
        with httpx.Client(base_url=service.url, timeout=60) as client:
            yield client


def invite(deployed, **body):
    return deployed.post("/v1/guest-links", json=body, headers=bearer(ADMIN_KEY)).json()["token"]


def test_a_token_opens_only_its_own_session(http, session):
    assert_problem(http.get(session.path, headers=Session(http).headers), 401, "this session")


@pytest.mark.parametrize(
    ("headers", "status", "cause"),
    [
        ({"Host": "rebound.example"}, 403, "Host"),
        ({"Host": "127.0.0.1.example"}, 403, "Host"),
        ({"Origin": "https://site.example"}, 403, "Origin"),
        ({"Origin": "null"}, 403, "Origin"),
        ({"X-Forwarded-For": "192.0.2.1"}, 401, "guest link"),
    ],
)
def test_local_trust_is_for_this_machine_and_this_page(http, headers, status, cause):
    assert_problem(http.post("/v1/sessions", json=NEW, headers=headers), status, cause)


def test_a_deployment_needs_a_key_even_from_loopback(deployed):
    assert_problem(deployed.post("/v1/sessions", json=NEW), 401, "guest link or a key")
    assert_problem(deployed.post("/v1/sessions", json=NEW, headers=bearer("x")), 401, "wrong")
    assert deployed.post("/v1/sessions", json=NEW, headers=bearer(ADMIN_KEY)).status_code == 201


def test_a_guest_starts_sessions_and_nothing_else(deployed, redis_server):
    guest = invite(deployed)
    token = deployed.post("/v1/sessions", json=NEW, headers=bearer(guest)).json()["token"]
    for secret in (guest, token):
        reply = deployed.post("/v1/guest-links", json={}, headers=bearer(secret))
        assert_problem(reply, 401, "admin key")
    files = redis_server.folder.rglob("*.aof")
    stored = b"".join(file.read_bytes() for file in files)
    assert b"pbig:record:guest:" in stored
    assert not any(secret.encode() in stored for secret in (guest, token, ADMIN_KEY))


def test_a_guest_link_expires(deployed):
    headers = bearer(invite(deployed, hours=0.1 / 3600))
    eventually(lambda: deployed.post("/v1/sessions", json=NEW, headers=headers).is_error, 10)
    assert_problem(deployed.post("/v1/sessions", json=NEW, headers=headers), 401, "expired")


def test_listening_beyond_loopback_needs_an_admin_key(tmp_path):
    result = run_pbig(tmp_path, "serve", "orchestrator", "--host", "0.0.0.0")
    assert result.returncode == 1
    assert "PBIG_ADMIN_KEY" in result.stderr
