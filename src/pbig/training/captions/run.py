"""One run of the captions job on disk: it resumes, and compares on captions that it never saw."""

import copy
import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from pbig.models.captions.collection import Captions, lot
from pbig.models.captions.completer import Completer
from pbig.models.captions.network import END, RARE, CaptionNetwork, tokens_of
from pbig.models.captions.text import split
from pbig.runtime.progress import Report
from pbig.search.seeds import Stream
from pbig.training.captions.scores import keystrokes_saved
from pbig.training.captions.seqgan import Generator, MaximumLikelihood, SeqGan, taken
from pbig.training.checkpoint import load_checkpoint, save_checkpoint
from pbig.training.recipe import CaptionsRecipe

PREFIX_SEARCH, MAXIMUM_LIKELIHOOD, SEQGAN = "prefix search", "maximum likelihood", "SeqGAN"
_PARTS, _HELD_OUT, _VALIDATION = 10, 0, 1
VOCABULARY = 2000  # The generator's. It takes every other word for RARE.
_CHECK_EVERY = 50


class CaptionsRun:
    """A caption's text alone decides its part, so no run has trained on what another holds out.

    A tenth is held out, and a tenth chooses each generator's best step. Only a benchmark may set
    `salt`, which gives another split.
    """

    def __init__(
        self,
        folder: Path,
        captions: Captions,
        recipe: CaptionsRecipe,
        report: Report,
        salt: int = 0,
    ) -> None:
        self._folder, self._recipe, self._report, self._salt = folder, recipe, report, salt
        self._counts, self.resumed_at = captions.counts, 0
        self._id = f"{hashlib.sha256(captions.dump()).hexdigest()} {recipe.model_dump_json()}"
        self.training = self._without(self._counts, _HELD_OUT, _VALIDATION)
        self.held_out, self._validation = self._part(_HELD_OUT), self._part(_VALIDATION)
        uses = Counter(word for each in self.training for word in {*split(each.lower())})
        common = sorted((word for word in uses if uses[word] > 1), key=lambda w: (-uses[w], w))
        self._vocabulary = common[:VOCABULARY]
        self._length = max(len(split(caption)) for caption in self._counts) + 1

    def learn(self) -> dict[str, CaptionNetwork | None]:
        """Each method's network, the simplest first. Reports progress up to 0.8."""
        if not (self.training and self._validation and self.held_out):
            return {PREFIX_SEARCH: None}
        with torch.random.fork_rng([]):
            self._seed(0)
            likeliest = self._by_likelihood(Generator(RARE + 1 + len(self._vocabulary)))
            adversarial = self._by_seqgan(copy.deepcopy(likeliest))
        networks = map(self._network, (likeliest, adversarial))
        return {PREFIX_SEARCH: None} | dict(
            zip((MAXIMUM_LIKELIHOOD, SEQGAN), networks, strict=True)
        )

    def blind(self, counts: Mapping[str, int], network: CaptionNetwork | None) -> Completer:
        """A completer to compare: unlike a published one, it can't look up held-out captions."""
        return Completer.of(self._without(counts, _HELD_OUT), network)

    def score(self, completer: Completer, name: str, progress: float) -> float | None:
        """The share of keystrokes that it saves on the held-out captions, if there are any."""
        on_each = partial(self._report, progress, f"typing held-out captions: {name}")
        return keystrokes_saved(completer, self.held_out, on_each) if self.held_out else None

    def _by_likelihood(self, generator: Generator) -> Generator:
        trainer, batch = MaximumLikelihood(generator, self._recipe.likelihood_rate), self._batches()
        unseen = self._tokens(self._validation)

        @torch.no_grad()
        def score(_: float) -> float:
            return float(generator.eval().log_probabilities(unseen).sum() / taken(unseen).sum())

        steps = range(self._recipe.likelihood_steps)
        return self._train(
            MAXIMUM_LIKELIHOOD,
            steps,
            lambda _: trainer.step(batch()),
            score,
            nn.ModuleDict({"generator": generator}),
            {"generator": trainer.optimizer},
        )

    def _by_seqgan(self, generator: Generator) -> Generator:
        recipe, batch = self._recipe, self._batches()
        self._seed(1)
        trainer = SeqGan(generator, recipe.seqgan_rate, recipe.rollouts)
        steps = range(recipe.likelihood_steps, recipe.likelihood_steps + recipe.seqgan_steps)

        def step(number: int) -> None:
            for _ in range(recipe.discriminator_steps if number == steps.start else 0):
                self._report(self._progress(number), "training the discriminator")
                trainer.step_discriminator(batch())
            trainer.step(batch())

        def score(progress: float) -> float:
            on_each = partial(self._report, progress, f"{SEQGAN}: typing validation captions")
            completer = Completer.of(self.training, self._network(generator))
            return keystrokes_saved(completer, self._validation, on_each)

        modules = nn.ModuleDict({"generator": generator, "reward": trainer.reward.discriminator})
        optimizers = {"generator": trainer.policy.optimizer, "reward": trainer.reward.optimizer}
        return self._train(SEQGAN, steps, step, score, modules, optimizers)

    def _train(
        self,
        method: str,
        steps: range,
        step: Callable[[int], None],
        score: Callable[[float], float],
        modules: nn.ModuleDict,
        optimizers: Mapping[str, Optimizer],
    ) -> Generator:
        """The modules' generator as it was at the check with the highest score."""
        modules["best"] = best = copy.deepcopy(generator := modules["generator"])
        assert isinstance(best, Generator)
        modules.register_buffer("highest", highest := torch.tensor(-torch.inf, dtype=torch.float64))
        path, done = self._folder / f"checkpoint-{steps.start}.safetensors", steps.start
        if path.exists():
            done = self.resumed_at = load_checkpoint(path, modules, optimizers, self._id)
        for number in range(done, steps.stop):
            count, progress = number + 1 - steps.start, self._progress(number)
            self._report(progress, f"{method}: step {count}")
            self._seed(2 + number)
            step(number)
            if count % _CHECK_EVERY == 0 or count == len(steps):
                if (found := score(progress)) > highest:
                    highest.fill_(found)
                    best.load_state_dict(generator.state_dict())
                save_checkpoint(path, modules, optimizers, number + 1, self._id)
        return best.eval()

    def _progress(self, step: int) -> float:
        first, second = self._recipe.likelihood_steps, self._recipe.seqgan_steps
        return 0.2 * min(step / first, 1) + 0.6 * max(step - first, 0) / second

    def _seed(self, turn: int) -> None:
        """Each step has its own, so that a run that resumes ends as it would have."""
        rng = Stream.LEARN.rng(self._recipe.seed, turn)
        torch.default_generator.manual_seed(int(rng.integers(2**63)))

    def _batches(self) -> Callable[[], Tensor]:
        sentences, size = self._tokens([*self.training]), self._recipe.batch_size
        counts = torch.tensor([*self.training.values()], dtype=torch.float64)
        return lambda: sentences[counts.multinomial(size, replacement=True)]

    def _tokens(self, captions: list[str]) -> Tensor:
        tokens = tokens_of(self._vocabulary)
        rows = ([tokens.get(word.lower(), RARE) for word in split(each)] for each in captions)
        return torch.tensor([row + [END] * (self._length - len(row)) for row in rows])

    def _network(self, generator: Generator) -> CaptionNetwork:
        weights = {name: value.numpy().copy() for name, value in generator.state_dict().items()}
        return CaptionNetwork(self._vocabulary, weights)

    def _part(self, part: int) -> list[str]:
        """Each of its captions once, however it is spelled, and at most the recipe's number."""
        lots = {lot(caption, self._salt): caption for caption in self._counts}
        return [lots[n] for n in sorted(lots) if n % _PARTS == part][: self._recipe.typed_captions]

    def _without(self, counts: Mapping[str, int], *parts: int) -> dict[str, int]:
        return {c: n for c, n in counts.items() if lot(c, self._salt) % _PARTS not in parts}
