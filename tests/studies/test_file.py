"""A study file as researchers really write it."""

import pytest

from pbig.errors import InvalidInputError
from pbig.studies.file import StudyFile
from tests.support.processes import CHECKOUT

BASE = "name: Café\nmodel: faces\nmode: viewed\nanswers: 20\nparticipants: 4\n"


def read(tmp_path, content):
    (path := tmp_path / "study.yaml").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return StudyFile(path).spec


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    text = (CHECKOUT / "examples/study.yaml").read_text("utf-8")
    assert read(tmp_path, text.replace("\n", "\r\n").encode(encoding)) == read(tmp_path, text)


def test_text_that_yaml_would_take_for_something_else(tmp_path):
    more = "condition: {glasses: no}\nrating: Yes\ndebrief:\n"
    more += "codes: {completed: 00123456, declined: 1E5}"
    spec = read(tmp_path, BASE.replace("Café", "2026").replace("viewed", "Viewed") + more)
    assert (spec.name, spec.mode, spec.condition) == ("2026", "viewed", {"glasses": "no"})
    assert (spec.codes.completed, spec.codes.declined) == ("00123456", "1E5")
    assert (spec.rating, spec.debrief) == (True, "")


def test_arms_can_share_a_part(tmp_path):
    arms = "arms:\n- {name: a, aids: &few {undo: no}}\n- {name: b, aids: *few}\n"
    assert [arm.aids.undo for arm in read(tmp_path, BASE + arms).arms] == [False, False]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("anwsers: 3", "line 6: anwsers: Extra inputs"),
        ("answers: 3", "line 6: answers: line 4 has it too"),
        (
            "arms:\n  - name: a\n    strategy: best",
            "line 8: arms.0.strategy: unknown strategy 'best'",
        ),
        ("arms:\n  - name: a\n  - choices: 3", "line 8: arms.1.name: Field required"),
        ("arms:\n  - name: a\n  - name: a", "line 8: arms.1.name: two arms"),
        ("arms:\n- name: a\n  settings:\n    drift: 9", "line 9: arms.0.settings.drift: "),
        (
            "arms:\n- name: a\n  strategy: pbig\n  aids: {sliders: yes}",
            "line 9: arms.0.aids.sliders",
        ),
        ("\ndelay_seconds: 5", "line 7: delay_seconds: it is only for mode semi-viewed"),
        ("checks:\n  attention: 11", "line 6: checks: at most half"),
        ("codes: {completed: A, declined: A}", "line 6: codes: each outcome"),
        ("survey_url: javascript:alert(1)", "line 6: survey_url: "),
        ("arms:\n\t- name: a", "line 7: not YAML"),
        ("debrief: Note: a colon", "line 6: not YAML"),
        ("a: &a [*a]", "nested too deeply"),
        (
            "".join(f"k{i}: &k{i} [{f'*k{i - 1},' * 9 if i else 1}]\n" for i in range(9)),
            "more than",
        ),
        ("#" * 200_000, "limit of 200 kB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_names_its_field_and_line(tmp_path, more, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(tmp_path, BASE + more)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BASE.encode("cp1252"), "isn't plain UTF-8"),
        (b"", "must hold fields"),
        (b"name: a", "model: Field required"),
    ],
)
def test_a_file_that_is_no_study(tmp_path, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(tmp_path, content)
