"""A researcher's commands against `pbig up`, and a move from SQLite to Redis and back."""

import csv
import re

from PIL import Image

from tests.support.launching import FORKED
from tests.support.processes import Redis, Up, operator, run_pbig
from tests.support.studies import Participant

FILE = """name: Mine
model: faces
mode: shared
answers: 2
participants: 9
judge: colour
pictures:
  - My pictures/a.JPG
"""


def test_from_a_file_to_the_data_and_on_to_another_store(tmp_path, variant):
    old, new = tmp_path / "old", tmp_path / "new"
    (old / "My pictures").mkdir(parents=True)
    Image.new("RGB", (90, 70), "blue").save(old / "My pictures/a.JPG")

    def pbig(*arguments, fails=False):
        result = run_pbig(old, *arguments, url=up.url)
        assert result.returncode == fails, result.stderr
        return result.stderr if fails else result.stdout

    def join(name):
        body = {"participant": name, "submission": "secret", "consent": True}
        return Participant(http, http.post(f"/v1/studies/{id}/join", json=body))

    with Up(old, program=FORKED) as up, operator(up.ready().url) as http:
        for more, cause in (
            ("  - b.png", "line 9: pictures.1: b.png: No such file"),
            ("  - study.yaml", "line 9: pictures.1: study.yaml: can't use this picture"),
            ("condition: {hair: green}", "line 9: condition: unknown value 'green'"),
        ):
            (old / "study.yaml").write_text(FILE + more)
            assert cause in pbig("studies", "create", "study.yaml", fails=True)
        (old / "study.yaml").write_text(FILE)
        id = re.search(
            r"Study (\w+) is a draft", pbig("studies", "create", "study.yaml", "--draft")
        )[1]
        assert pbig("studies", "preview", id).startswith(f"{up.url}/?study={id}#preview=")
        frozen = http.get("/v1/models").json()["models"][0]["version"]
        pbig("studies", "open", id)
        pbig("models", "add", "faces", variant, "--no-embedding")
        join("done").complete()
        join("gone").complete()
        join("busy").answer(1)
        pbig("studies", "erase", id, "gone", "--yes")
        assert "1 active" in pbig("studies", "show", id)
        pbig("export", id, "--out", "data")
        answers = (old / "data/answers.csv").read_text()
        assert [row["model_version"] for row in csv.DictReader(answers.splitlines())] == [
            frozen
        ] * 3
        assert not (old / "data/payments.csv").exists()
    pbig("export", "--store", backup := tmp_path / "backup.zip")

    with Redis(new / "redis") as redis:
        (cut := tmp_path / "cut.zip").write_bytes(backup.read_bytes()[:-100])
        assert "cut short" in run_pbig(new, "import", cut, "--redis", redis.url).stderr
        assert run_pbig(new, "import", backup, "--redis", redis.url).returncode == 0
        assert "already holds" in run_pbig(new, "import", backup, "--redis", redis.url).stderr
        with Up(new, "--redis", redis.url, program=FORKED) as up:
            with operator(up.ready().url) as http:
                assert (
                    http.get(f"/v1/studies/{id}/export").text.splitlines() == answers.splitlines()
                )
                busy = join("busy")
                assert busy.pixels(busy.view["target"]["image"])[0, 0].argmax() == 2
                assert (busy.view["answers"], busy.complete().ending()["outcome"]) == (
                    1,
                    "completed",
                )
