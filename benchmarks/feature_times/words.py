"""An interview's first answer, until the next screen. `captions.py` times the completions."""

from functools import partial

from library import answer
from portraits import write_folder

import pbig
from feature_times.http_api import Session
from feature_times.page import SCREEN, Page
from feature_times.subject import Row

_FEATURE = "An answer in words"


def interviewing(subject):
    page = Page(subject)  # The servers start first, so that the model goes into their home.
    write_folder(folder := subject.folder / "portraits")
    subject.run("models", "add", "portraits", folder, "--trust", "--no-embedding")
    for source, name in (("faces", "`faces`"), (folder, "Nine attributes")):
        loaded = pbig.Model.load(source, device="cpu", trust=True)
        begin = partial(Session, subject.http, model=loaded.name, choices=4, interview=True)
        times = {"Library": [], "HTTP": [], "Page": []}
        for _ in range(5):
            (search := pbig.Search(loaded, interview=True)).ask()
            times["Library"].append(subject.time(answer, search))
            times["HTTP"].append(subject.time(lambda s: s.answer().look(), begin()))
            session = begin()
            page.time_visit(f"/#session={session.id}.{session.token}", SCREEN)
            times["Page"].append(page.time("#choices img", SCREEN, 1))
        for through, seconds in times.items():
            yield Row(_FEATURE, through, name, sorted(seconds)[2])
