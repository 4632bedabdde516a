"""The page in Chromium. A time runs from a click until the pictures that follow it have loaded."""

import os
import shutil

from playwright.sync_api import sync_playwright

from feature_times.http_api import Session
from feature_times.inputs import LONG_SEARCH, UPLOADS, photo
from feature_times.subject import Row

_PAUSE_MILLISECONDS = 500  # After a click or a new screen, the page takes no click for a moment.
_CLICK_AND_WAIT = """async (_, [click, pictures, answers]) => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const shown = () => all(pictures).filter((image) => image.checkVisibility());
  const counted = () => parseInt(all("#count")[0].textContent.replace(",", "")) === answers;
  const ready = () => shown().length && shown().every((x) => x.complete && x.naturalWidth);
  const deadline = performance.now() + 60_000;
  if (click) all(click)[0].click();
  while (!(ready() && (answers === null || counted()))) {
    if (performance.now() > deadline) throw new Error(`${pictures} didn't appear`);
    await new Promise((resume) => setTimeout(resume, 2));
  }
}"""
SCREEN = "#choices img, #estimate img"


class Page:
    def __init__(self, subject):
        path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        browser = subject.enter_context(sync_playwright()).chromium.launch(executable_path=path)
        self._subject, self.tab = subject, browser.new_page(base_url=subject.stack.url)

    def wait(self, click=None, pictures=SCREEN, answers=None):
        self.tab.locator("html").evaluate(_CLICK_AND_WAIT, [click, pictures, answers])

    def time(self, *arguments):
        self.tab.wait_for_timeout(_PAUSE_MILLISECONDS)
        return self._subject.time(self.wait, *arguments)

    def time_visit(self, address, pictures):
        self.tab.goto("about:blank")
        return self._subject.time(lambda: (self.tab.goto(address), self.wait(None, pictures)))


def searching(subject):
    page = Page(subject)
    Session(subject.http, model="faces").answer().look()  # It loads the model and the strategy.
    for name, choices in (("A first visit", 3), ("A later one", 9)):
        yield Row("The start screen", "Page", name, page.time_visit("/#new", "#models img"))
        page.tab.get_by_role("radio", name=str(choices), exact=True).check()
        for value in ("black", "no"):  # With these fixed, there is no interview.
            page.tab.get_by_role("radio", name=value, exact=True).check()
        name = f"`faces`, {choices} pictures"
        yield Row("A first screen", "Page", name, page.time("#start [type=submit]", SCREEN, 0))
        seconds = sorted(page.time("#choices img", SCREEN, count) for count in (1, 2, 3))
        yield Row("An answer", "Page", name, seconds[1])

    subject.http.post("/v1/models/faces/projections", content=photo(UPLOADS["200 px"]))
    for name, size in UPLOADS.items():
        page.time_visit("/#new", "#models img")
        file = subject.folder / "photo.jpg"
        file.write_bytes(photo(size))
        page.tab.wait_for_timeout(_PAUSE_MILLISECONDS)
        upload = _upload_in_release if subject.released else _upload
        yield Row("An upload", "Page", name, upload(subject, page, file))

    session = Session(subject.http, model="faces")
    for count in LONG_SEARCH:
        name, link = f"At answer {count:,}", f"/#session={session.id}.{session.token}"
        session.view = session.get("").json()
        session.answer_until(count, subject.stack.redis).look()
        yield Row("Resuming", "Page", name, page.time_visit(link, SCREEN))
        yield Row("Refinements", "Page", name, page.time("#refine", "#refine-dialog img"))
        page.tab.keyboard.press("Escape")
        yield Row("Undo", "Page", name, page.time("#undo", SCREEN, count - 1))


def _upload(subject, page, file):
    """Opening the photo and matching it, without the time that a person takes to frame it."""
    with page.tab.expect_file_chooser() as chooser:
        page.tab.click("#from-picture")
    opening = subject.time(
        lambda: (chooser.value.set_files(file), page.wait(None, "#framing-dialog figure .guide"))
    )
    return opening + page.time("#match", "#matched")


def _upload_in_release(subject, page, file):
    """It has no framing, and shows the match as the first screen."""
    opening = subject.time(page.tab.set_input_files, "#upload input", file)
    return opening + page.time("#start [type=submit]", SCREEN, 0)
