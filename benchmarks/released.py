"""Version 0.2.0's `ideal-point`, with embeddings that its own code learns, as a peer.

Its library is copied, and imported under another name.
"""

import importlib
import re
import shutil
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from release import COMMIT, NAME, released_tree
from trials import Searcher

from pbig.runtime.compute import CPU
from pbig.runtime.files import locked, write_atomically
from pbig.search.registry import register
from pbig.search.search import Search
from pbig.search.strategy import Progress, Proposal, ScoredQuery, Strategy, StrategySpec

PACKAGE = "pbig_0_2_0"


def searcher(subject, folder):
    """`folder` keeps the code and the embeddings."""

    def create(model, **options):
        embedding = _embedding(subject, folder.resolve() / COMMIT)
        register(StrategySpec(NAME, lambda s: Released(s, embedding), abilities=["progress"]))
        return Search(model, strategy=NAME, **options)

    return Searcher(f"ideal-point {COMMIT}", create)


class Released(Strategy):
    """Translates between the two versions' types."""

    def __init__(self, inputs, embedding):
        self._space = _old("search.space").SearchSpace(**inputs.space.model_dump())
        self._strategy = _old("search.ideal_point.strategy").IdealPointStrategy(
            _old("search.settings").IdealPointSettings(), self._space, inputs.seed, embedding
        )

    def observe(self, observations):
        kind = _old("search.history").Observation
        self._strategy.observe([kind(o.latents, o.choice, o.weight, o.best) for o in observations])

    def propose(self, turn):
        old = self._strategy.propose(self._space, turn.estimate, turn.choices, turn.number)
        shown = old.candidates[_old("search.selection").most_disputed(old.rewards, turn.choices)]
        progress = Progress(old.progress.value, old.progress.state)
        return Proposal(old.estimate, [ScoredQuery(shown)], progress)


def _old(module):
    return importlib.import_module(f"{PACKAGE}.{module}")


@cache
def _embedding(subject, folder):
    """The one that 0.2.0 shipped for this model, or else one learned with its defaults."""
    _install(folder)
    codec, path = _old("search.embedding"), folder / f"{subject.version}.safetensors"
    bundled = folder / PACKAGE / "models/bundled/faces"
    if _old("models.folder").read_folder(bundled).version == subject.version:
        path = bundled / "embedding.safetensors"
    with locked(folder / f"{subject.version}.lock"):
        if not path.exists():
            print(f"{NAME} learns an embedding of {subject.model.name}", file=sys.stderr)
            learned = _old("training.embedding").learn_embedding(
                subject.model,
                _old("training.senses").Senses(None, CPU),
                _old("training.recipe").EmbeddingRecipe(),
                lambda *_: None,
            )
            write_atomically(path, codec.encode_embedding(learned.embedding, subject.version))
    return codec.decode_embedding(path.read_bytes(), subject.version)


@cache
def _install(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "code.lock"), TemporaryDirectory(dir=folder) as scratch:
        if not (folder / PACKAGE).exists():
            shutil.copytree(released_tree() / "src/pbig", Path(scratch, PACKAGE))
            for file in Path(scratch).rglob("*.py"):
                renamed = re.sub(r"from pbig\b", f"from {PACKAGE}", file.read_text("utf-8"))
                file.write_text(renamed, "utf-8")
            Path(scratch, PACKAGE).rename(folder / PACKAGE)
    sys.path.append(str(folder))
