"""Random walks through the session API, with stale repeats, beside a plain model of a session."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.client import Session

unfinished = precondition(lambda self: not self.finished)


def screen(view):
    return view["answers"], view["estimate"], view["condition"], view["query"]["images"]


class Walk(RuleBasedStateMachine):
    def __init__(self, http, strategy):
        super().__init__()
        self.session, self.strategy = Session(http, strategy=strategy, seed=0), strategy
        # The screens that undo goes back through, and those that led to each of them.
        self.paths = [[screen(self.session.view)]]
        self.screens, self.sent, self.finished = [screen(self.session.view)], [], False

    def send(self, action, **body):
        if action != "answers":
            body["revision"] = self.session.view["revision"]
        reply = self.session.post(f"/{action}", **body)
        assert reply.status_code == 200, reply.text
        self.session.view = reply.json()
        self.sent.append((action, body))

    def advance(self, answers):
        assert self.session.view["answers"] == self.screens[-1][0] + answers
        self.show([*self.paths[-1], screen(self.session.view)])

    def show(self, path):
        self.paths.append(path)
        self.screens.append(path[-1])

    @unfinished
    @rule(choice=st.sampled_from([0, 1, "equal", "neither"]))
    def answer(self, choice):
        self.send("answers", query_id=self.session.view["query"]["id"], choice=choice)
        self.advance(1)

    @precondition(lambda self: not self.finished and len(self.screens) > 1)
    @rule(back=st.none() | st.integers(0, 3))
    def undo(self, back):
        back = back if back is not None and back < self.screens[-1][0] else None
        self.send("undo", answers=back)
        self.screens.pop()
        while back is not None and self.screens[-1][0] > back:
            self.screens.pop()
        del self.paths[len(self.screens) :]

    @precondition(lambda self: not self.finished and self.screens[-1][0])
    @rule(back=st.integers(0, 3))
    def rewind(self, back):
        back, condition = back % self.screens[-1][0], self.session.view["condition"]
        self.send("rewind", answers=back)
        assert (self.session.view["answers"], self.session.view["condition"]) == (back, condition)
        path = [earlier for earlier in self.paths[-1] if earlier[0] <= back]
        self.show(path if path[-1][2] == condition else [*path, screen(self.session.view)])

    @unfinished
    @rule(hair=st.sampled_from(["black", "grey"]))
    def correct(self, hair):
        if self.session.view["condition"] != {"hair": hair}:
            self.send("condition", condition={"hair": hair})
            self.advance(0)

    @unfinished
    @rule(choice=st.integers(0, 1))
    def mark(self, choice):
        self.send("best", choice=choice)
        assert self.session.view["best"]["image"] == self.screens[-1][3][choice]

    @precondition(lambda self: not self.finished and self.strategy == "ideal-point")
    @rule(picture=st.integers(0, 4), position=st.floats(-1, 1))
    def adjust(self, picture, position):
        self.send("refinements")
        self.send("adjust", picture=picture, sliders=[position])
        self.advance(1)

    @precondition(lambda self: not self.finished and len(self.sent) > 6)
    @rule()
    def finish(self):
        self.send("finish")
        self.finished = True

    @precondition(lambda self: self.sent)
    @rule(which=st.integers(0, 100))
    def repeat_an_old_request(self, which):
        action, body = self.sent[which % len(self.sent)]
        reply = self.session.post(f"/{action}", **body)
        assert reply.status_code in (200, 409), reply.text
        assert reply.json().get("view", reply.json()) == self.session.view

    @invariant()
    def the_stored_session_is_the_model(self):
        view = self.session.get().json()
        assert view == self.session.view
        assert view["can_undo"] == (len(self.screens) > 1 and not self.finished)
        assert view["query"] is None if self.finished else screen(view) == self.screens[-1]


@pytest.mark.parametrize(("strategy", "walks"), [("ideal-point", 12), ("pbig", 3)])
def test_a_session_follows_its_model(http, strategy, walks):
    limits = settings(max_examples=walks, stateful_step_count=20)
    run_state_machine_as_test(lambda: Walk(http, strategy), settings=limits)
