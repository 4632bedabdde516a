"""A model that takes its time over each picture, notes what it draws, and can be held up."""

from contextlib import contextmanager

import torch

from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options

SIDE = 600
_CODE = """
import time
from pathlib import Path

from torch import nn

FOLDER = Path({folder!r})


class Slow(nn.Module):
    prior, noise_dim = "normal", 8

    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(8, 3 * 4 * 4)

    def forward(self, noise, label=None):
        noise = noise if label is None else noise + label[:, None]
        for row in noise.tolist() if (FOLDER / "drawn").exists() else []:
            while len((FOLDER / "drawn").read_text().splitlines()) >= allowed():
                time.sleep(0.01)
            time.sleep({seconds})
            with (FOLDER / "drawn").open("a") as file:
                print(row, file=file)
        colours = self.dense(noise).tanh().view(-1, 3, 4, 4)
        return nn.functional.interpolate(colours, {side}, mode="bilinear")


def allowed():
    return int((FOLDER / "allowed").read_text())
"""


class SlowModel:
    def __init__(self, path, seconds=0.25, labels=None):
        self._path = path
        code = _CODE.format(folder=str(path), seconds=seconds, side=SIDE)
        (path / "slow.py").write_text(code)
        torch.manual_seed(0)
        weights = {"dense.weight": torch.randn(48, 8) / 3, "dense.bias": torch.zeros(48)}
        torch.save(weights, path / "slow.pt")
        (path / "scratch").mkdir()
        options = Options(generator_class=f"{path / 'slow.py'}:Slow", range="-1,1", labels=labels)
        self.folder = import_model("slow", str(path / "slow.pt"), options, path / "scratch")[0]
        self.allow(10**9)
        (path / "drawn").touch()

    @property
    def drawn(self):
        """Each picture's noise, as text."""
        return (self._path / "drawn").read_text().splitlines()

    def allow(self, count):
        """Lets it go on until it has drawn so many pictures in all."""
        (self._path / "next").write_text(str(count))
        (self._path / "next").replace(self._path / "allowed")

    @contextmanager
    def held(self):
        """Gives the number of pictures so far. No more are drawn but those that are allowed."""
        self.allow(count := len(self.drawn))
        try:
            yield count
        finally:
            self.allow(10**9)


def serve_slow_model(path, offer, http, labels=None):
    """The body of a fixture. It deletes the test's sessions, which would go on drawing ahead."""
    model, replies = SlowModel(path, labels=labels), []
    wait_until_slow(http, offer(model.folder))
    http.event_hooks["response"].append(replies.append)
    yield model
    for reply in [r for r in replies if r.status_code == 201 and "token" in r.json()]:
        http.delete(f"/v1/sessions/{reply.json()['id']}")


def wait_until_slow(http, name):
    """Has the model draw until this orchestrator knows its pace."""
    http.get("/v1/models")  # For a second, samples would be of the version that was listed last.
    for index in range(3):
        assert http.get(f"/v1/models/{name}/samples/{index}.png").is_success
        if any(m["slow"] for m in http.get("/v1/models").json()["models"] if m["name"] == name):
            return
    raise AssertionError(f"{name} isn't taken for slow")
