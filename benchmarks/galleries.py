"""Which number of pictures does best in a given time, if a larger screen is slower to answer."""

import math
from argparse import BooleanOptionalAction
from itertools import product

import numpy as np
from trials import Subject, Trials, options, print_table

from pbig.evaluation.people import CalibratedPerson

SCREENS, SECONDS = 10, (45, 90)
# Assumed seconds for an answer, as a fixed part and a part for each picture.
PACES = {"glances": (2, 0.5), "looks": (1, 1)}


def main():
    parser = options(__doc__, targets=64, model="faces", bfloat16=True)
    parser.add_argument("--choices", type=int, nargs="+", default=[3, 4, 6, 9])
    parser.add_argument("--judge", default="mobilenet")
    parser.add_argument("--parts", action=BooleanOptionalAction, default=True)
    given = parser.parse_args()
    subject, person = Subject(given.model), CalibratedPerson(judge=given.judge)
    trials, rows = Trials(given.trials, subject, given.targets, person, given.bfloat16), []
    budgets = list(product(SECONDS, PACES))
    for choices in given.choices:
        pace = {name: fixed + each * choices for name, (fixed, each) in PACES.items()}
        screens = [SCREENS, *(seconds / pace[name] for seconds, name in budgets)]
        most = 5 * math.ceil(max(screens) / 5)
        runs = trials.run(subject.searcher(), most, choices, given.parts)
        identified, distances = (
            np.interp(screens, trials.task(0, most).checkpoints, np.mean(values, axis=0))
            for values in ([run.identified for run in runs], [run.distances for run in runs])
        )
        rows.append([choices, *map("{:.0%}, {:.2f}".format, identified, distances)])
    print(f"Share identified, then distance. Simulated answers, {given.judge} judge.\n")
    times = [f"{seconds} s of {name}" for seconds, name in budgets]
    print_table(["Pictures", f"{SCREENS} screens", *times], rows)


if __name__ == "__main__":
    main()
