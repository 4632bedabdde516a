"""Reading captions, splitting them, and resuming a run."""

import json
import shutil
from itertools import product

import numpy as np
import pytest
from safetensors.numpy import load_file

from pbig.errors import InvalidInputError
from pbig.models.captions import collection
from pbig.models.captions.collection import Captions
from pbig.models.captions.completer import Completer
from pbig.training.captions.reading import collect_captions, read_captions
from pbig.training.captions.run import SEQGAN, CaptionsRun
from pbig.training.captions.scores import keystrokes
from pbig.training.recipe import CaptionsRecipe
from tests.support.conditioned import write_blocks

COUNTS = {"a café, at night": 2, "a dog": 1}
ROWS = ["a café, at night", "a dog", "", "a cafe\u0301,  at night ", "unlabelled", "NaN"]
FILES = {
    "lines.txt": "\n".join(ROWS),
    "notepad.TXT": "\ufeff" + "\r\n".join(ROWS),
    "one column.csv": "Caption\n" + "\n".join(f'"{row}"' for row in ROWS),
    "excel.csv": "My set\nfile_name;Text\n" + "\n".join(f"gone.png;{row}" for row in ROWS),
    "rows.jsonl": "\n".join(json.dumps({"prompt": [row, "more"] if row else None}) for row in ROWS),
}
PHRASES = [" ".join(p) for p in product(("red", "blue", "old", "big"), "abcdefgh", ("cat", "dog"))]
QUICK = CaptionsRecipe(
    likelihood_steps=60, discriminator_steps=2, seqgan_steps=52, rollouts=1, batch_size=4
)


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_gives_the_same_captions(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert read_captions(tmp_path / name) == (Captions(counts=COUNTS), [])


def test_a_data_set_gives_the_captions_that_training_keeps(tmp_path, conditioned):
    folder, kept = write_blocks(tmp_path / "blocks"), conditioned("text").path / "captions.json"
    assert Captions.parse(kept.read_bytes()).counts == {"a blue block": 2, "a red block": 2}
    for source in (
        folder,
        tmp_path / shutil.make_archive(tmp_path / "blocks", "zip", folder),
        kept,
    ):
        assert read_captions(source)[0].dump() == kept.read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "column", "message"),
    [
        ("a.txt", b"\n \n", None, "has no captions"),
        ("a.txt", "café".encode("latin-1"), None, "isn't UTF-8"),
        ("a.txt", "cat".encode("utf-16-le"), None, "isn't UTF-8"),
        ("a.txt", b"cat", "text", "plain lines"),
        ("a.csv", b"file_name,title\na.png,cat", None, "give --text-column"),
        ("a.csv", b"file_name,title\na.png,cat", "name", "choose from: file_name, title"),
        ("a.json", b'{"images": []}', None, "a list of objects"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, column, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInputError, match=message):
        read_captions(tmp_path / name, column)


@pytest.mark.parametrize("limit", ["MAX_CAPTIONS", "MAX_VOCABULARY"])
def test_too_many_captions_are_sampled_alike_in_any_order(monkeypatch, limit):
    monkeypatch.setattr(collection, limit, 10)
    texts = ["word7", *(f"word{n}" for n in range(100))]
    captions, (note,) = collect_captions(texts)
    assert (len(captions.counts), captions.counts["word7"]) == (10, 2)
    assert "11 of the 101" in note
    assert collect_captions(texts[::-1])[0] == captions


def test_a_long_caption_is_cut_between_words():
    captions, _ = collect_captions(["ab " * 1000, "abcdefghijk " * 1000])
    assert [*captions.counts] == [" ".join(["ab"] * 32), " ".join(["abcdefghijk"] * 25)]


def run_of(folder, captions, recipe=QUICK, report=lambda *_: None):
    folder.mkdir(exist_ok=True)
    return CaptionsRun(folder, Captions(counts=dict.fromkeys(captions, 1)), recipe, report)


def test_no_run_trains_on_what_another_holds_out(tmp_path):
    first = run_of(tmp_path, PHRASES)
    respelled = [phrase.upper().replace("A", "Á") + "." for phrase in first.held_out]
    second = run_of(tmp_path, PHRASES + respelled, CaptionsRecipe(seed=1))
    assert len(second.held_out) == len(first.held_out) > 0
    assert second.training == first.training
    published = Completer.of(dict.fromkeys(PHRASES, 1))
    assert set(PHRASES) - set(second.blind(published.captions, None).captions) == {*first.held_out}


def test_a_run_that_resumes_ends_as_it_would_have(tmp_path):
    def stop(_, doing):
        if doing == f"{SEQGAN}: step 52":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_of(tmp_path / "stopped", PHRASES, report=stop).learn()
    resumed = run_of(tmp_path / "stopped", PHRASES)
    ours, whole = resumed.learn()[SEQGAN], run_of(tmp_path / "whole", PHRASES).learn()[SEQGAN]
    assert resumed.resumed_at == 110
    np.testing.assert_equal(ours.weights, whole.weights)
    last = [(tmp_path / run / "checkpoint-60.safetensors") for run in ("stopped", "whole")]
    np.testing.assert_equal(*map(load_file, last))


def test_keystrokes_are_counted_as_by_hand():
    completer = Completer.of({"red cat": 1, "blue dog": 1})
    assert keystrokes(completer, "Red cat") == len("r") + 1
    assert keystrokes(completer, "red dog") == len("red d") + 1
    assert keystrokes(completer, "pink cat") == len("pink cat")
