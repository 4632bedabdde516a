"""An undo goes back to a snapshot of the strategy, and a step restores NumPy's threads."""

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
