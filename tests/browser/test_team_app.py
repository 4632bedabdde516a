"""The page and the API from a second origin, with pbig below a path prefix."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from pbig.client import Client
from tests.support.page import LEFT, button, expect_answers
from tests.support.processes import KEY, free_port

EMBED = """link => document.body.append(
    Object.assign(document.createElement("iframe"), {src: link, width: 1100, height: 700}))"""
READ = """([url, token]) => fetch(url, {headers: {Authorization: `Bearer ${token}`}})
    .then(reply => reply.json()).then(view => view.answers, () => "blocked")"""


@contextmanager
def site():
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<h1>The team's app</h1>")

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://localhost:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def setting(start_orchestrator):
    with site() as team:
        public = f"http://127.0.0.1:{(port := free_port())}/tools/pbig"
        origins = {"allowed_origins": team, "frame_ancestors": team, "return_urls": f"{team}/done"}
        with start_orchestrator(port=port, admin_key=KEY, public_url=public, **origins):
            with Client(public, KEY) as pbig:
                yield team, public, pbig


def test_a_search_in_a_frame_returns_to_the_app(open_page, setting):
    team, public, pbig = setting
    session = pbig.start("faces", user_id="u", return_url=f"{team}/done?step=2")
    page = open_page(team)
    page.evaluate(EMBED, session.link)
    frame = page.frame_locator("iframe")
    button(frame, LEFT).click()
    expect_answers(frame, 1)
    assert page.evaluate(READ, [f"{public}/v1/sessions/{session.view.id}", session.token]) == 1

    button(frame, "Finish").click()
    button(frame, "Keep the estimate").click()
    frame.get_by_role("link", name="Continue").click()
    expect(page).to_have_url(f"{team}/done?step=2&session={session.view.id}")
    (found,) = pbig.sessions("u")
    assert pbig.image(found.image).startswith(b"\x89PNG")


def test_another_site_can_neither_frame_nor_call_it(browser, setting):
    _, public, pbig = setting
    session = pbig.start("faces")
    with site() as other, browser.new_context() as context:
        (page := context.new_page()).goto(other)
        url = f"{public}/v1/sessions/{session.view.id}"
        assert page.evaluate(READ, [url, session.token]) == "blocked"
        with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
            page.evaluate(EMBED, session.link)


def test_the_prefix_works_without_its_slash(open_page, setting):
    page = open_page(setting[1])
    expect(button(page, "Start")).to_be_visible()
    page.wait_for_function("() => [...document.images].some(image => image.naturalWidth === 128)")
