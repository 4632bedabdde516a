"""The pages' files are compressed, and a browser that has one isn't sent it again."""

import re
from pathlib import Path

import pytest

import pbig_orchestrator
from tests.support.client import assert_problem

PAGES = Path(pbig_orchestrator.__file__).parent / "pages"


@pytest.mark.parametrize("encoding", ["gzip", "identity"])
@pytest.mark.parametrize(
    ("name", "kind"),
    [("main.js", "javascript"), ("study/study.css", "text/css"), ("icon.svg", "image/svg")],
)
def test_a_file_arrives_whole_and_then_not_again(http, name, kind, encoding):
    first = http.get(f"/static/{name}", headers={"Accept-Encoding": encoding})
    assert first.content == (PAGES / name).read_bytes()
    assert kind in first.headers["content-type"]
    assert first.headers.get("content-encoding", "identity") == encoding
    assert first.headers["cache-control"] == "no-cache"
    again = http.get(f"/static/{name}", headers={"If-None-Match": first.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")
    assert http.get("/static/api.js", headers={"If-None-Match": first.headers["etag"]}).is_success


@pytest.mark.parametrize("name", ["missing.js", "study", "%2e%2e/service.py"])
def test_nothing_else_is_served(http, name):
    assert_problem(http.get(f"/static/{name}"), 404, "there is nothing at")


def test_the_page_preloads_exactly_the_modules_that_it_imports(http):
    imported, waiting = set(), [PAGES / "main.js"]
    while waiting:
        imported.add(module := waiting.pop())
        names = re.findall(r'"(\.[^"]+\.js)";', module.read_text("utf-8"))
        waiting += {(module.parent / name).resolve() for name in names} - imported
    preloaded = re.findall(r'"modulepreload" href="static/([^"]+)"', http.get("/").text)
    assert {PAGES / name for name in preloaded} == imported
