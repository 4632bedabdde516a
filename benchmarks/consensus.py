"""Whether a blend of several people's results is nearer their target than one person's is.

Each simulated person searches alone, with their own queries and slips. The last two see by other
judges than the one that scores.
"""

from dataclasses import replace

import numpy as np
from trials import Subject, Trials, options

from pbig.evaluation.judges import relative_distances
from pbig.evaluation.people import PersonSpec
from pbig.evaluation.results import Interval
from pbig.evaluation.targets import Target, target_latent
from pbig.evaluation.trial import run_trial
from pbig.search.mixing import consensus

ANSWERS = 30
JUDGES = ("vgg16", "vgg16", "colour", "edges")


def main():
    given = options(__doc__, targets=16).parse_args()
    subject = Subject(given.model)
    model, create = subject.model, subject.searcher().create
    scorer = Trials(given.trials, subject, 1, PersonSpec(judge_size=64))
    people = [replace(scorer, person=PersonSpec(judge=judge, judge_size=64)) for judge in JUDGES]
    rows = []
    for number in range(given.targets):
        target, results = target_latent(model.space, 1, number), []
        for seed, person in enumerate(people):
            task = person.task(number, ANSWERS).model_copy(update={"seed": seed})
            results.append(
                run_trial(
                    task, model, person.judge, create, target=Target.drawn(model, target)
                ).estimates[-1]
            )
        results = np.array(results, np.float32)
        blends = [consensus(model.space, results[:count]) for count in (2, 4)]
        seen = [
            scorer.judge.see(model.generate(np.array(x))) for x in ([*results, *blends], [target])
        ]
        rows.append(relative_distances(*seen, scorer.scales)[:, 0])
    distances = np.array(rows)
    for count, blend in ((2, distances[:, -2]), (4, distances[:, -1])):
        alone = distances[:, :count].mean(1)
        change = Interval.of(blend - alone).text("+.2f")
        print(
            f"{count} people: alone {alone.mean():.2f}, blended {blend.mean():.2f}, change {change}"
        )


if __name__ == "__main__":
    main()
