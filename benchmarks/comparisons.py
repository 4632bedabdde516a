"""What headline.py measures: who searches for what with which methods, and the figures to reach."""

from dataclasses import dataclass, replace

from pbig.evaluation.people import PEOPLE, CalibratedPerson, Person

OURS, RELEASED, PAPER, BOTORCH = "ideal-point", "0.2.0", "pbig", "botorch"
METHODS = (OURS, RELEASED, PAPER, BOTORCH)
BOTH_JUDGES = ("vgg16", "mobilenet")


@dataclass(frozen=True)
class Arm:
    method: str
    screens: int
    parts: bool = False
    targets: int | None = None  # Fewer than the row's, for a slow method.
    person: Person | None = None  # In place of the row's, whose answers would be the same.

    @property
    def label(self):
        return f"{self.method} with parts" if self.parts else self.method


@dataclass(frozen=True)
class Goal:
    """What the row's first arm should reach: its second arm's figure, or a fixed one."""

    measure: str  # "distance", "identified", or an attribute's name
    screens: int
    their_screens: int | None = None
    least: float | None = None
    allowance: float = 0


@dataclass(frozen=True)
class Row:
    model: str
    arms: tuple[Arm, ...]
    goals: tuple[Goal, ...] = ()
    person: Person = PEOPLE["calibrated"]
    judges: tuple[str, ...] = ("mobilenet",)
    targets: int = 64
    choices: int = 4
    real: bool = False  # Whether the targets are real pictures.


def matching(screens, their_screens):
    return tuple(Goal(measure, screens, their_screens) for measure in ("identified", "distance"))


def ahead(model="faces", person="calibrated", screens=20, **fields):
    """A row in which both versions get the same number of screens."""
    arms = (Arm(OURS, screens, parts=True), Arm(RELEASED, screens))
    return Row(model, arms, matching(screens, screens), PEOPLE[person], **fields)


def exact(model, judge):
    """Compares by 0.2.0's own protocol."""
    goals = tuple(Goal("distance", screens, screens, allowance=0.03) for screens in (100, 300))
    person = PEOPLE["exact"].model_copy(update={"judge_size": 64})
    return Row(model, (Arm(OURS, 300), Arm(RELEASED, 300)), goals, person, (judge,), 32, 2)


def peers(row, screens):
    # BoTorch's step takes a large part of a second, and grows with the cube of the answers.
    arms = (*row.arms, Arm(PAPER, screens), Arm(BOTORCH, 20, targets=32))
    return replace(row, arms=arms, goals=(), judges=("vgg16",))


_FACES = Row(
    "faces",
    (Arm(OURS, 40, parts=True), Arm(RELEASED, 40)),
    (
        *matching(10, 40),
        Goal("identified", 20, least=0.75),
        Goal("hair", 20, least=0.9),
        Goal("glasses", 20, least=0.9),
    ),
    judges=BOTH_JUDGES,
)
_DCGAN = Row(
    "dcgan",
    (Arm(OURS, 30, parts=True), Arm(RELEASED, 60)),
    (Goal("identified", 20, 60), Goal("distance", 20, 20)),
    judges=BOTH_JUDGES,
)

ROWS = {
    "faces": _FACES,
    "faces-whole": replace(_FACES, arms=(Arm(OURS, 20), _FACES.arms[1]), goals=matching(15, 30)),
    "dcgan": _DCGAN,
    "worse": ahead(person="worse"),
    "poor-at-parts": replace(
        ahead(person="poor-at-parts"),
        arms=(Arm(OURS, 20, parts=True), Arm(RELEASED, 40, person=PEOPLE["calibrated"])),
    ),
    "pairs": ahead(screens=30, choices=2),
    "real": ahead(real=True),
    "celeba-gan": ahead("gan"),
    "celeba-vae": ahead("vae"),
    "exact-dcgan": exact("dcgan", "vgg16"),
    "peers-faces": peers(_FACES, 40),
    "undecided": ahead(person="undecided", targets=32),
    "idiosyncratic": ahead(person="idiosyncratic", targets=32),
    "forgetful": ahead(person="forgetful", targets=32),
    "random-answers": Row(
        "faces",
        (Arm(OURS, 40, parts=True),),
        person=CalibratedPerson(mistakes=1, agreement=0.5),
        targets=16,
    ),
    "exact-faces": exact("faces", "mobilenet"),
    "peers-dcgan": peers(_DCGAN, 20),
}
