import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

_BROWSERS = (
    os.environ.get("CHROMIUM", "chromium"),
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# Chromium draws parts of its own window as web pages, and starts a spare process, for each new
# profile. That takes more CPU than most tests do.
_UNUSED_FEATURES = (
    *("InitialWebUI", "PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"),
    *("WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "WebUIOmniboxPopup", "WebUIReloadButton"),
)
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def launch_options():
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    assert path, "the tests need Chromium: run `make test`"
    # Only the last --disable-features counts, so ours has to repeat Playwright's own.
    with sync_playwright() as playwright:
        plain = playwright.chromium.launch(executable_path=path)
        command = plain.new_browser_cdp_session().send("SystemInfo.getInfo")["commandLine"]
    features = [*re.findall(r"--disable-features=(\S+)", command), *_UNUSED_FEATURES]
    arguments = ["--disable-quic", f"--disable-features={','.join(features)}"]
    return {"executable_path": path, "args": arguments}


# Playwright runs an event loop in this thread, which has to end before any async test starts.
@pytest.fixture(scope="module")
def browser(launch_options):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**launch_options)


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
