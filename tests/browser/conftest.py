import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

_BROWSERS = (
    os.environ.get("CHROMIUM", "chromium"),
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
expect.set_options(timeout=30_000)


# Playwright runs an event loop in this thread, which has to end before any async test starts.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    assert path, "the tests need Chromium: run `make test`"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def open_page(browser, orchestrator):
    """Opens an address in a new browser profile. A script error or blocked resource fails."""
    contexts, errors = [], []

    def open_page(url="/", **device):
        contexts.append(browser.new_context(base_url=orchestrator.url, **device))
        contexts[-1].on("weberror", lambda error: errors.append(error.error))
        contexts[-1].on("console", lambda m: "Security Policy" in m.text and errors.append(m.text))
        page = contexts[-1].new_page()
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []
