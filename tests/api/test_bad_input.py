"""Each bad request gets a problem document that names the cause, and changes nothing."""

import httpx
import pytest

from tests.support.client import assert_problem

JSON = {"Content-Type": "application/json"}


@pytest.fixture(autouse=True)
def nothing_changes(session, redis_server):
    keys = set(redis_server.client.keys())
    yield
    assert session.get().json() == session.view
    assert set(redis_server.client.keys()) <= keys


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"model": "cats"}, 404, "unknown model 'cats'; choose from: faces"),
        ({"model": "../faces"}, 404, "unknown model"),
        ({"model": None}, 422, "model"),
        ({"strategy": "guess"}, 422, "unknown strategy 'guess'"),
        ({"condition": {"hat": "yes"}}, 422, "unknown attribute 'hat'"),
        ({"condition": {"hair": "green"}}, 422, "unknown value 'green'"),
        ({"choices": 1}, 422, "choices"),
        ({"choices": 10}, 422, "choices"),
        ({"seed": -1}, 422, "seed"),
        ({"seed": 2**64}, 422, "seed"),
        ({"conditon": {}}, 422, "conditon"),
    ],
)
def test_a_bad_session(http, fields, status, cause):
    assert_problem(http.post("/v1/sessions", json={"model": "faces"} | fields), status, cause)


@pytest.mark.parametrize("choice", [2, -1, True, 0.5, "0", "left", None, 10**30])
def test_a_bad_choice(session, choice):
    reply = session.post("/answers", query_id=session.view["query"]["id"], choice=choice)
    assert_problem(reply, 422, "choice")


@pytest.mark.parametrize(
    ("action", "fields", "cause"),
    [
        ("best", {"choice": 2}, "out of range"),
        ("best", {"answers": 1}, "from 0 to 0"),
        ("best", {"answers": 0, "choice": 0}, "not both"),
        ("finish", {"keep": "best"}, "no picture has been marked"),
        ("condition", {"condition": {"hat": "yes"}}, "unknown attribute"),
        ("undo", {"revision": "2"}, "revision"),
    ],
)
def test_a_bad_change(session, action, fields, cause):
    reply = session.post(f"/{action}", **{"revision": session.view["revision"]} | fields)
    assert_problem(reply, 422, cause)


def test_unknown_names(http, session):
    assert_problem(session.post("/answers", query_id="nope", choice=0), 404, "unknown query")
    assert_problem(http.get("/v1/sessions/nope", headers=session.headers), 404, "unknown session")
    assert_problem(http.get("/v2"), 404, "/v2")
    assert_problem(http.put("/v1/sessions"), 405, "PUT")


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"model": ', 400, "isn't valid JSON"),
        (b'{"model": "\xff"}', 400, "isn't valid JSON"),
        (b"[" * 30_000, 400, "isn't valid JSON"),
        (b"", 422, "required"),
        (b"[]", 422, "body"),
        (b'{"model": "\\ud800"}', 422, "model"),
        (b'{"model": "faces", "seed": NaN}', 422, "seed"),
        (b" " * 65_537, 413, "65536 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body(http, body, status, cause):
    assert_problem(http.post("/v1/sessions", content=body, headers=JSON), status, cause)


def test_a_large_body_that_hides_its_length(http):
    reply = http.post("/v1/sessions", content=iter([b" " * 40_000] * 2), headers=JSON)
    assert_problem(reply, 413, "65536 bytes")


def test_a_form_instead_of_json(http):
    assert_problem(http.post("/v1/sessions", data={"model": "faces"}), 415, "application/json")


@pytest.mark.parametrize("header", [None, b"Bearer wrong", b"Basic abc", b"Bearer \xe9"])
@pytest.mark.parametrize("call", ["GET ", "DELETE ", "GET /export", "POST /finish"])
def test_a_wrong_token(http, session, header, call):
    method, path = call.split(" ")
    headers = {"Authorization": header} if header else {}
    url = f"{http.base_url}{session.path}{path}"
    reply = httpx.request(method, url, headers=headers, json={"revision": 2})
    assert_problem(reply, 401, "token")


def test_an_image_url_opens_one_picture(http, session):
    url = session.view["estimate"]["image"]
    assert_problem(http.get(url.replace("/0.png", "/1.png")), 403, "signature")
    assert_problem(http.get(url + "é"), 403, "signature")
