"""An undo or a load takes up a strategy's earlier state, and a step restores NumPy's threads."""

import json

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import pbig
from pbig.search.blas import one_blas_thread
from pbig.search.registry import BUILT_IN
from pbig.search.search import QUICK_UNDOS


def play(search, choices):
    for choice in choices:
        search.tell(search.ask(), choice)
    return search.ask().latents


@pytest.mark.parametrize("strategy", BUILT_IN)
@pytest.mark.parametrize("undos", [1, QUICK_UNDOS, QUICK_UNDOS + 1])
def test_undos_leave_no_trace_and_a_few_cost_no_learning(strategy, undos, monkeypatch):
    model = pbig.Model.from_callable(
        lambda z: z.tanh().repeat(1, 12).view(-1, 3, 8, 8), noise_dim=16
    )
    settings = {"hidden": [8]} if strategy == "pbig" else {}
    search, direct = (
        pbig.Search(model, seed=0, strategy=strategy, settings=settings) for _ in "ab"
    )
    expected = play(direct, [0, 1, 3, 3])
    play(search, [0, 1, *["equal", 2, "neither", 0, 1][:undos]])
    kind, learned = type(search._strategy), []
    observe = kind.observe
    monkeypatch.setattr(kind, "observe", lambda *given: learned.append(observe(*given)))
    for _ in range(undos):
        search.undo()
    np.testing.assert_array_equal(play(search, [3, 3]), expected)
    assert len(learned) == (2 if undos <= QUICK_UNDOS else 4)
    assert len(search._snapshots) <= QUICK_UNDOS


@pytest.mark.parametrize("edited", [False, True])
def test_a_long_search_loads_without_learning_unless_its_file_was_changed(faces, tmp_path, edited):
    search = pbig.Search(faces, seed=0, parts=True)
    for turn in range(45):
        query = search.ask()
        search.tell(query, "unsure" if query.part and turn % 7 == 0 else [0, 2, "equal"][turn % 3])
    search.save(path := tmp_path / "search.json")
    saved = json.loads(path.read_text())
    if edited:
        saved["answers"][-1]["choice"] = 1
        search.undo()
        search.tell(search.ask(), 1)
    path.write_text(json.dumps(saved, indent=1))
    loaded = pbig.Search.load(path, faces)
    assert loaded._learned == (0 if edited else 45)
    np.testing.assert_array_equal(play(loaded, [1, 0, 3]), play(search, [1, 0, 3]))
    assert loaded.progress == search.progress
    np.testing.assert_equal(loaded._strategy.state(), search._strategy.state())


def test_the_limit_on_threads_lasts_until_its_last_holder_leaves():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}

    with threadpool_limits(2, "blas"):
        if threads() != {2}:
            pytest.skip("this NumPy's BLAS has no threads to limit")
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() == {1}
        assert threads() == {2}
