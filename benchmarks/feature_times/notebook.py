"""The library, as in a notebook."""

import subprocess
import sys

from library import answer, load_and_answer, undo_and_answer
from random_models import dcgan_network

import pbig
from feature_times.inputs import LONG_SEARCH
from feature_times.subject import Row


def searching(subject):
    for name, code in (
        ("`import pbig`", "import pbig"),
        ("And a first screen", "import pbig; pbig.Search(pbig.Model.load('faces')).ask()"),
    ):
        seconds = subject.time(subprocess.check_call, [sys.executable, "-c", code])
        yield Row("Start-up", "Library", name, seconds)

    faces, network = pbig.Model.load("faces", device="cpu"), dcgan_network()
    dcgan = pbig.Model.from_callable(lambda noise: network(noise[..., None, None]), noise_dim=100)
    for name, model, choices in (("`faces`, 3 pictures", faces, 3), ("DCGAN, 9", dcgan, 9)):
        seconds = subject.time(_begin, model, choices, repeats=3)
        yield Row("A first screen", "Library", name, seconds)
        seconds = subject.time(answer, _begin(model, choices), repeats=15)
        yield Row("An answer", "Library", name, seconds)

    search, path = _begin(faces, 2), subject.folder / "search.json"
    for count in LONG_SEARCH:
        while search.answers < count:
            search.tell(search.ask(), search.answers % 2)
        name = f"At answer {count:,}"
        yield Row("Undo, and answer again", "Library", name, subject.time(undo_and_answer, search))
        seconds = subject.time(lambda: (search.save(path), load_and_answer(path, faces)))
        yield Row("Save, load and answer", "Library", name, seconds)


def _begin(model, choices):
    search = pbig.Search(model, choices=choices, seed=7)
    search.ask()
    return search
