"""Who may start a session."""

import httpx
import pytest

from tests.support.client import Session, assert_problem
from tests.support.processes import KEY, Redis, bearer, eventually, operator, run_pbig
from tests.support.studies import Study

NEW = {"model": "faces"}


@pytest.fixture(scope="module")
def deployed(start_orchestrator):
    with start_orchestrator(admin_key=KEY) as service:
        with httpx.Client(base_url=service.url, timeout=60) as client:
            yield client


def invite(deployed, **body):
    return deployed.post("/v1/guest-links", json=body, headers=bearer(KEY)).json()["token"]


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
def test_local_trust_is_for_this_machine_and_this_page(orchestrator, headers, status, cause):
    reply = httpx.post(f"{orchestrator.url}/v1/sessions", json=NEW, headers=headers)
    assert_problem(reply, status, cause)


def test_this_machine_starts_sessions_with_no_key_and_is_no_operator(http, orchestrator):
    study, finished = Study(http), Session(http)
    finished.do("finish")
    with httpx.Client(base_url=orchestrator.url) as local:
        assert Session(local).answer(0)["answers"] == 1
        refused = [
            local.get(f"{study.path}/export?table=payments"),
            local.get("/v1/keys"),
            local.get("/v1/sessions?user_id=a"),
            local.post("/v1/sessions", json=NEW | {"user_id": "a"}),
            local.post("/v1/guest-links", json={}),
            local.post("/v1/explore/arithmetic", json={"sessions": [{"id": finished.view["id"]}]}),
            local.delete(finished.path),
        ]
    assert [reply.status_code for reply in refused] == [401] * len(refused)


def test_an_app_that_is_called_admin_has_users_of_its_own(http):
    ours = Session(http, user_id="namesake")
    key = bearer(http.post("/v1/keys", json={"app": "admin"}).json()["key"])
    theirs = http.post("/v1/sessions", json=NEW | {"user_id": "namesake"}, headers=key).json()

    def listed(headers=None):
        found = http.get("/v1/sessions?user_id=namesake", headers=headers).json()["sessions"]
        return [session["id"] for session in found]

    assert (listed(), listed(key)) == ([ours.view["id"]], [theirs["id"]])
    assert http.delete("/v1/sessions?user_id=namesake", headers=key).json() == {"erased": 1}
    assert listed() == [ours.view["id"]]


def test_a_repeated_request_makes_no_second_key_or_job(start_orchestrator, tmp_path):
    with Redis(tmp_path) as redis, start_orchestrator(redis_url=redis.url) as service:
        with operator(service.url) as http:
            for kind, body in (
                ("keys", {"app": "a"}),
                ("jobs", {"kind": "maml", "model": "faces"}),
            ):
                first, again, other = (
                    http.post(f"/v1/{kind}", json=body, headers={"Idempotency-Key": name}).json()
                    for name in ("first", "first", "other")
                )
                assert (first["id"], first.get("key")) == (again["id"], again.get("key"))
                made = [item["id"] for item in http.get(f"/v1/{kind}").json()[kind]]
                assert made == [first["id"], other["id"]]


def test_a_deployment_needs_a_key_even_from_loopback(deployed):
    assert_problem(deployed.post("/v1/sessions", json=NEW), 401, "guest link or a key")
    assert_problem(deployed.post("/v1/sessions", json=NEW, headers=bearer("x")), 401, "wrong")
    assert deployed.post("/v1/sessions", json=NEW, headers=bearer(KEY)).status_code == 201


def test_a_guest_starts_sessions_and_nothing_else(deployed, redis_server):
    guest = invite(deployed)
    token = deployed.post("/v1/sessions", json=NEW, headers=bearer(guest)).json()["token"]
    for secret in (guest, token):
        reply = deployed.post("/v1/guest-links", json={}, headers=bearer(secret))
        assert_problem(reply, 401, "admin key")
    files = redis_server.folder.rglob("*.aof")
    stored = b"".join(file.read_bytes() for file in files)
    assert b"pbig:record:guest:" in stored
    assert not any(secret.encode() in stored for secret in (guest, token, KEY))


def test_a_guest_link_expires(deployed):
    headers = bearer(invite(deployed, hours=0.1 / 3600))
    eventually(lambda: deployed.post("/v1/sessions", json=NEW, headers=headers).is_error, 10)
    assert_problem(deployed.post("/v1/sessions", json=NEW, headers=headers), 401, "expired")


def test_listening_beyond_loopback_needs_an_admin_key(tmp_path):
    result = run_pbig(tmp_path, "serve", "orchestrator", "--host", "0.0.0.0", admin_key="")
    assert result.returncode == 1
    assert "PBIG_ADMIN_KEY" in result.stderr


@pytest.mark.parametrize(
    ("url", "sent"), [("http://localhost:1", True), ("https://a.example", False)]
)
def test_the_key_in_the_home_is_sent_to_this_machine_alone(tmp_path, monkeypatch, url, sent):
    from pbig.runtime.admin_key import ensure_admin_key
    from pbig_cli.server import Server

    monkeypatch.setenv("PBIG_HOME", str(tmp_path))
    monkeypatch.delenv("PBIG_ADMIN_KEY", raising=False)
    key = ensure_admin_key(tmp_path)
    assert Server(url)._http.headers.get("Authorization") == (f"Bearer {key}" if sent else None)
