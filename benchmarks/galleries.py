"""Which number of pictures gets nearest in a given time, if a larger screen is slower to answer."""

import numpy as np
from trials import Subject, Trials, options

from pbig.evaluation.results import Interval

SECONDS = 180
# Assumed seconds for an answer, as a fixed part and a part for each picture. A pair takes 3 in all.
PACES = {"glancing": (2, 0.5), "looking": (1, 1)}


def main():
    parser = options(__doc__, targets=16)
    parser.add_argument("--choices", type=int, nargs="+", default=[2, 3, 4, 6, 8])
    given = parser.parse_args()
    subject = Subject(given.model)
    trials = Trials(given.trials, subject, given.targets)
    for choices in given.choices:
        curve = trials.distances(subject.ideal_point(), 60 if choices == 2 else 50, choices)
        cells = [f"50 answers: {Interval.of(curve[50]).text('.3f')}"]
        for name, (fixed, each) in PACES.items():
            answers = SECONDS / (fixed + each * choices)
            distance = np.interp(answers, list(curve), [d.mean() for d in curve.values()])
            cells.append(f"{SECONDS} s {name} ({answers:.0f} answers): {distance:.3f}")
        print(f"{choices} pictures", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    main()
