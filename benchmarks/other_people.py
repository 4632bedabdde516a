"""ideal-point beside pbig at 100 answers, with other simulated people and on other models."""

from trials import Subject, Trials, options

from pbig.evaluation.protocol import PersonSpec
from pbig.evaluation.results import Interval

ANSWERS = 100


def cases(given):
    """Each is a name, a subject, a person, and whether ideal-point gets the embedding."""
    model = Subject(given.model)
    yield "colour judge", model, PersonSpec(judge="colour"), True
    yield "edges judge", model, PersonSpec(judge="edges"), True
    yield "20% mistakes", model, PersonSpec(mistakes=0.2), True
    yield "never equal or neither", model, PersonSpec(tie=0, neither=100), True
    yield "no embedding", model, PersonSpec(), False
    yield "faces", Subject("faces"), PersonSpec(judge_size=64), True
    for name in given.also:
        yield name, Subject(name), PersonSpec(), True


def main():
    parser = options(__doc__, targets=16)
    parser.add_argument("--also", nargs="*", default=[], help="further models")
    given = parser.parse_args()
    print("| | `ideal-point` | `pbig` | Change |\n| --- | --- | --- | --- |")
    for name, subject, person, embedding in cases(given):
        trials = Trials(given.trials, subject, given.targets, person)
        ours, theirs = (
            trials.distances(searcher, ANSWERS)[ANSWERS]
            for searcher in (subject.ideal_point(embedding), subject.pbig())
        )
        change = Interval.of(ours - theirs).text("+.2f")
        print(f"| {name} | {ours.mean():.2f} | {theirs.mean():.2f} | {change} |", flush=True)


if __name__ == "__main__":
    main()
