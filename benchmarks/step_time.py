"""How long a step takes on one core: learning from an answer, then proposing the next query."""

import time
from argparse import BooleanOptionalAction
from functools import partial

import numpy as np
from peers import BOTORCH
from trials import Subject, Trials, options

from pbig.evaluation.protocol import PersonSpec
from pbig.evaluation.trial import run_trial
from pbig.search.search import Search


class Timed(Search):
    """Times each proposal, which first learns the answer before it."""

    def __init__(self, seconds, *arguments, **options):
        super().__init__(*arguments, **options)
        self._seconds = seconds

    def propose(self, estimate, turn):
        began = time.perf_counter()
        proposal = super().propose(estimate, turn)
        self._seconds.append(time.perf_counter() - began)
        return proposal


def main():
    parser = options(__doc__, targets=1)
    parser.add_argument("--peer", action=BooleanOptionalAction, default=True)
    given = parser.parse_args()
    subject = Subject(given.model)

    def milliseconds(strategy, answers, judge):
        trials, seconds = Trials(given.trials, subject, 1, PersonSpec(judge=judge)), []
        task = trials.task(0, answers)
        run_trial(task, subject.model, trials.judge, partial(Timed, seconds, strategy=strategy))
        return 1000 * np.array(seconds)

    # Our step's cost doesn't depend on the answers, so the quickest judge will do.
    ours = milliseconds("ideal-point", 3000, "colour")
    print(f"ideal-point, mean of answers 269 to 300: {ours[269:301].mean():.1f} ms")
    print(f"ideal-point, mean of answers 2,969 to 3,000: {ours[-32:].mean():.1f} ms")
    if given.peer:
        theirs = milliseconds(BOTORCH.name, 100, "vgg16")
        print(f"BoTorch, mean of answers 91 to 100: {theirs[-10:].mean():.0f} ms")


if __name__ == "__main__":
    main()
