"""How long a step takes on one core: learning from an answer, then proposing the next query.

The calibrated person answers screens of four, with parts where the model has any. The time is the
CPU's, so that other processes count for little.
"""

import time
from argparse import BooleanOptionalAction

import numpy as np
import released
from trials import Subject, Trials, options, print_table

from pbig.evaluation.people import CalibratedPerson
from pbig.evaluation.trial import run_trial

EARLY, LATE = slice(26, 36), slice(951, 1001)  # The screens that stand for 30 and 1,000.


def milliseconds(trials, searcher, target, screens):
    """Of each step of one search."""
    times = []

    def create(*arguments, **options):
        search = searcher.create(*arguments, **options)
        propose = search.propose

        def timed(*arguments):
            began = time.process_time()
            proposal = propose(*arguments)  # It first learns the answer before it.
            times.append(1000 * (time.process_time() - began))
            return proposal

        search.propose = timed
        return search

    task = trials.task(target, screens, choices=4, parts=True)
    run_trial(task, trials.subject.model, trials.judge, create)
    return times


def main():
    parser = options(__doc__, targets=4, model="faces")
    parser.add_argument("--released", action=BooleanOptionalAction, default=True, help="0.2.0")
    parser.add_argument("--peer", action="store_true", help="BoTorch, at screen 30 only")
    given = parser.parse_args()
    subject = Subject(given.model)
    trials = Trials(given.trials, subject, given.targets, CalibratedPerson(judge="mobilenet"))

    def mean(searcher, screens, targets):
        runs = [milliseconds(trials, searcher, i, screens.stop)[screens] for i in range(targets)]
        return f"{np.mean(runs):.1f} ms"

    searchers = {"ideal-point": subject.searcher()}
    if given.released:
        searchers[released.NAME] = released.searcher(subject, given.trials)
    rows = [
        [name, mean(s, EARLY, given.targets), mean(s, LATE, 1)] for name, s in searchers.items()
    ]
    if given.peer:
        from peers import BOTORCH

        rows.append(["BoTorch", mean(subject.searcher(BOTORCH.name), EARLY, 1), ""])
    print_table(["A step", "At screen 30", "At screen 1,000"], rows)


if __name__ == "__main__":
    main()
