"""Trains an interviewer under each reward, and times whole searches with each of them.

One policy is trained for all the models. The searches draw their pictures, and a judge that had no
part in the training sees them.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from trials import Searcher, Subject, Trials, options, print_table

from pbig.evaluation.people import CalibratedPerson
from pbig.evaluation.protocol import Task
from pbig.evaluation.targets import target_latent
from pbig.evaluation.witness import UNSURE, Witness
from pbig.runtime.progress import reporting
from pbig.search.interview import Interview, Interviewer
from pbig.search.search import Search
from pbig.search.space import Attribute, SearchSpace
from pbig.search.strategies.ideal_point.settings import IdealPointSettings
from pbig.training.interview.dialogues import Simulator
from pbig.training.interview.recipe import InterviewRecipe
from pbig.training.interview.run import candidates, compare, simulate

SCREENS, RATES, RESAMPLES = 26, (0.5, 0.7), 1000
ALONE, BOUND = "no interview", "told everything, rightly and at once"
PACES = {
    "slow questions": Witness(question_seconds=2, value_seconds=0.5),
    "instant questions": Witness(question_seconds=0, value_seconds=0),
}


class CloselyScored(Task):
    @property
    def checkpoints(self):
        return list(range(0, self.answers + 1, 2))


def interviewed(model, interviewer, recalled, **search_options):
    """A search whose questions in words have been answered, and those answers."""
    search, said = Search(model, interview=interviewer, **search_options), {}
    while attribute := (query := search.ask()).attribute:
        said[attribute] = value = int(recalled[model.space.attributes.index(attribute)])
        search.tell(query, "unsure" if value == UNSURE else value)
    return search, said


def searches(trials, interviewer, told=False):
    """Each target's attributes that were asked about, and whether each checkpoint identifies it."""
    model, identity = trials.subject.model, trials.subject.searcher().identity
    sizes, found = np.array([len(a.values) for a in model.space.attributes]), []
    for target in range(trials.targets):
        truth = model.space.labels(target_latent(model.space, 0, target)[None])[0]
        recalled = Witness().recall(truth, sizes, np.random.default_rng(target))
        start = partial(interviewed, interviewer=interviewer, recalled=recalled)
        said = start(model)[1]
        # Interviews that bring the same evidence share one search.
        evidence = sorted((a.name, value) for a, value in said.items() if value != UNSURE)
        searcher = Searcher(f"{identity} {evidence}", lambda *a, _=start, **k: _(*a, **k)[0])
        task = dict(trials.task(target, SCREENS, 4, parts=True), told_attributes=told)
        found.append((list(said), trials.result(searcher, CloselyScored(**task)).identified))
    return found


def curves(found, person, times):
    """[targets, times]: whether each search identifies its target, interpolated."""
    ends = np.arange(0, SCREENS + 1, 2) * person.screen_seconds
    return np.array(
        [
            np.interp(times, person.seconds([len(a.values) for a in asked]).sum() + ends, hits, 0)
            for asked, hits in found
        ]
    )


def time_to(found, rate, person):
    """The seconds until so many are identified: of all targets, then of each bootstrap sample."""
    times, count = np.arange(0, 200, 0.1), len(found)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    reached = np.vstack([np.ones(count), weights]) @ curves(found, person, times) >= rate * count
    return np.where(reached.any(1), times[reached.argmax(1)], np.nan)


def cell(found, alone, rate, person):
    own = time_to(found, rate, person)
    if found is alone:
        return f"{own[0]:.0f} s"
    saved = 100 * (1 - own / time_to(alone, rate, person))
    low, high = np.nanquantile(saved[1:], [0.025, 0.975])
    return f"{own[0]:.0f} s, {saved[0]:.0f}% [{low:.0f}, {high:.0f}]"


def long_lists(like):
    """Dialogues about a made-up model, so that a policy also meets long lists of values."""
    sizes, shown = [8, 10, 12, 16, 24, 32], np.array([0.003, 0.1, 0.05, 0.005, 0.01, 0.3])
    attributes = [Attribute(name=str(size), values=map(str, range(size))) for size in sizes]
    space = SearchSpace(prior="normal", noise_dim=1, attributes=attributes)

    def separation(variants):
        return np.full(variants.shape[1], shown[sizes.index(len(variants))])

    interview = Interview(space, IdealPointSettings().misremembers, separation)
    pictures = replace(like.pictures, unaided=like.pictures.unaided + 10)
    return Simulator(interview, like.person, pictures)


def trained(subjects, folder):
    recipe, simulators = InterviewRecipe(steps=900), []
    for subject in subjects:
        kept = folder / f"interview-{subject.version}"
        kept.mkdir(parents=True, exist_ok=True)
        with reporting() as report:
            simulators.append(simulate(subject.model, recipe, kept, report))
    with reporting() as report:
        learned = candidates([*simulators, long_lists(simulators[0])], recipe, report)
    interviewers = {ALONE: Interviewer()} | learned
    seconds = [compare([simulator], interviewers, recipe.seed) for simulator in simulators]
    print("Mean seconds in held-out simulated dialogues.\n")
    print_table(
        ["Policy", *(subject.model.name for subject in subjects), "Weights"],
        [[n, *(f"{each[n]:.1f}" for each in seconds), i] for n, i in interviewers.items()],
    )
    return interviewers


def main():
    parser = options(__doc__, targets=512, model=None)
    parser.add_argument("--models", nargs="+", default=["faces", "portraits"])
    parser.add_argument("--only", help="search on this one of the models alone")
    given = parser.parse_args()
    subjects = [Subject(name) for name in given.models]
    interviewers = trained(subjects, given.trials)
    columns = {f"To {rate:.0%}": (rate, Witness()) for rate in RATES}
    columns |= {f"To {RATES[0]:.0%}, {name}": (RATES[0], pace) for name, pace in PACES.items()}
    for subject in (s for s in subjects if given.only in (None, s.model.name)):
        trials = Trials(given.trials, subject, given.targets, CalibratedPerson(judge="mobilenet"))
        found = {name: searches(trials, each) for name, each in interviewers.items()}
        found[BOUND] = searches(trials, interviewers[ALONE], told=True)
        print(f"{subject.model.name}: the time until a share is identified, and the time saved.\n")
        rows = [
            [
                name,
                f"{np.mean([len(asked) for asked, _ in runs]):.1f}",
                *(cell(runs, found[ALONE], *column) for column in columns.values()),
            ]
            for name, runs in found.items()
        ]
        print_table(["Policy", "Questions", *columns], rows)


if __name__ == "__main__":
    main()
