"""How long a step takes on one core: learning from an answer, then proposing the next query."""

import time
from argparse import BooleanOptionalAction

import numpy as np
from peers import Botorch
from trials import Subject, Trials, options

from pbig.evaluation.protocol import PersonSpec
from pbig.evaluation.trial import run_trial


class Timed:
    def __init__(self, strategy, seconds):
        self._strategy, self._seconds, self._began = strategy, seconds, time.perf_counter()

    def observe(self, observations):
        self._began = time.perf_counter()
        self._strategy.observe(observations)

    def propose(self, *arguments):
        proposal = self._strategy.propose(*arguments)
        self._seconds.append(time.perf_counter() - self._began)
        return proposal


def main():
    parser = options(__doc__, targets=1)
    parser.add_argument("--peer", action=BooleanOptionalAction, default=True)
    given = parser.parse_args()
    subject = Subject(given.model)

    def milliseconds(create, answers, judge):
        trials, seconds = Trials(given.trials, subject, 1, PersonSpec(judge=judge)), []
        task = trials.task(0, answers)
        run_trial(task, subject.model, trials.judge, lambda *a: Timed(create(*a), seconds))
        return 1000 * np.array(seconds)

    # Our step's cost doesn't depend on the answers, so the quickest judge will do.
    ours = milliseconds(subject.ideal_point().create, 3000, "colour")
    print(f"ideal-point, mean of answers 269 to 300: {ours[269:301].mean():.1f} ms")
    print(f"ideal-point, mean of answers 2,969 to 3,000: {ours[-32:].mean():.1f} ms")
    if given.peer:
        theirs = milliseconds(Botorch, 100, "vgg16")
        print(f"BoTorch, mean of answers 91 to 100: {theirs[-10:].mean():.0f} ms")


if __name__ == "__main__":
    main()
