"""`pbig.Model`: a generator of pictures, with what has been learned to help searches on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from pbig.errors import InvalidInputError
from pbig.models.captions.completer_file import decode_completer
from pbig.models.captions.text import LIMITS
from pbig.models.condition_input import Given, read_condition
from pbig.models.images import Pixels
from pbig.models.manifest import Conditioning, OutputRange, Prior
from pbig.models.perception.recipe import recipe_of
from pbig.models.settings import PretrainedSettings
from pbig.runtime.compute import CPU, best_device
from pbig.runtime.files import write_atomically
from pbig.runtime.progress import reporting
from pbig.runtime.settings import load_settings
from pbig.schema import read_integer
from pbig.search.embedding import decode_embedding
from pbig.search.interview import DEFAULT_INTERVIEWER, Interviewer
from pbig.search.interviewer_file import decode_interviewer
from pbig.search.learned import ArtifactKind, LearnedArtifact, noun
from pbig.search.parts import Parts
from pbig.search.results import Images
from pbig.search.seeds import read_seed
from pbig.search.space import Latents, SearchSpace
from pbig.search.strategy import Critic

_MOST_IMAGES = 100_000


class Model(ABC):
    """Draws a picture for each latent. Get one from `load`, `from_callable` or `from_pipeline`."""

    conditioning: Conditioning | None = None  # What it takes beside attributes.
    parts: Parts = ()  # Those that its folder names. A new embedding is learned with them.
    device = CPU

    def __init__(self, name: str, version: str, space: SearchSpace) -> None:
        self.name, self.version, self.space = name, version, space
        self.learned: dict[ArtifactKind, LearnedArtifact] = {}

    def __repr__(self) -> str:
        parts = [f"{self.space.noise_dim} {self.space.prior} values", *map(noun, self.learned)]
        parts += [f"{a.name}: {'/'.join(a.values)}" for a in self.space.attributes]
        return f"<Model {self.name}: {', '.join(parts)}>"

    @staticmethod
    def load(
        source: str | PathLike[str], *, device: str | None = None, trust: bool = False
    ) -> "Model":
        """A model by its name in `PBIG_HOME`, or from a model folder. A name wins over a folder.

        `device` is "cpu", "cuda" or "cuda:N", and by default a GPU if there is one. A folder that
        names Python code is refused without `trust`.
        """
        from pbig.models.folder_model import load_model

        return load_model(source, best_device(device or "auto"), trust)

    @staticmethod
    def from_callable(
        generator: Callable[..., Any],
        noise_dim: int,
        *,
        prior: Prior = "normal",
        output_range: OutputRange | tuple[float, float] | None = None,
    ) -> "Model":
        """A model around a function or a `torch.nn.Module`, which is tried at once.

        It is given a float32 tensor [n, noise_dim], drawn from a standard normal `prior`, or a
        "uniform" one on [-1, 1]. It returns n pictures, as a tensor, an array or PIL images. Their
        `output_range` is (-1, 1), (0, 1), (0, 255) or "logits", and by default is read from them.
        """
        from pbig.models.callable_model import CallableModel

        return CallableModel(generator, noise_dim, prior, output_range)

    @staticmethod
    def from_pipeline(
        pipeline: Any,
        *,
        steps: int | None = None,
        guidance: float | None = None,
        size: int | None = None,
    ) -> "Model":
        """A model around an unconditional or text-to-image diffusers pipeline, tried at once.

        `steps`, `guidance` and the pictures' `size` are by default the pipeline's own, with at most
        50 steps. A search takes the prompt as its condition "text".
        """
        from pbig.models.diffusion.pipeline_model import PipelineModel

        return PipelineModel(pipeline, steps, guidance, size)

    @abstractmethod
    def generate(self, latents: Latents) -> Pixels:
        """Latents [n, dim] to pictures [n, side, side, 3]."""

    @property
    def critic(self) -> Critic | None:
        """The gradient of the discriminator's score, if the model has a discriminator."""
        return None

    @property
    def interviewer(self) -> Interviewer:
        """The policy that chooses its searches' questions in words."""
        own = self.learned.get("interviewer")
        return decode_interviewer(own) if own else DEFAULT_INTERVIEWER

    def encode(self, given: Given) -> Latents:
        """The code for a text, for its embedding, or for a picture [side, side, 3]."""
        raise InvalidInputError(f"model {self.name!r} takes only attributes as its condition")

    def images(self, latents: ArrayLike) -> Images:
        """The PIL images of one latent or several."""
        pixels = self.generate(self.space.read(latents, "latents", range(1, _MOST_IMAGES + 1)))
        return Images(map(Image.fromarray, pixels))

    def sample(
        self, count: int = 1, *, seed: int | None = None, condition: Mapping[str, Any] | None = None
    ) -> Images:
        """Random pictures, as PIL images. `condition` is as for a search."""
        count = read_integer(count, "count", range(1, _MOST_IMAGES + 1))
        rng = np.random.default_rng(read_seed(seed))
        return self.images(self.conditioned(condition or {}).sample(count, rng))

    def conditioned(self, condition: Mapping[str, Any]) -> SearchSpace:
        """The model's space with attributes fixed, and the code of a text, vector or picture."""
        if not isinstance(condition, Mapping):
            raise InvalidInputError("a condition is a dict, such as {'hair': 'black'}")
        labels, taken = dict(condition), self.conditioning
        value = labels.pop(taken.key, None) if taken else None
        space = self.space.given(labels)
        if taken is None or value is None:
            return space.require_prompt()
        return space.coded(self.encode(read_condition(taken, value))).require_prompt()

    def complete(self, text: str, limit: int = 5) -> list[str]:
        """Descriptions that go on from `text` in the words of the model's captions, the best first.

        There are none for empty, very long or foreign text, or before `pbig jobs captions` has run.
        """
        limit = read_integer(limit, "limit", LIMITS)
        if not isinstance(text, str):
            raise InvalidInputError(f"text must be a string, not {type(text).__name__}")
        own = self.learned.get("caption-generator")
        return decode_completer(own).complete(text, limit) if own else []

    def learn_embedding(
        self, samples: int | None = None, *, seconds: float | None = None, seed: int = 0
    ) -> float:
        """Learns how the model's pictures look, so that later searches need fewer answers.

        It takes at most about `seconds`, by default six minutes, under a progress bar. Given only
        `samples`, it draws that many pictures, however long they take. Returns the share of
        held-out pictures' features that the embedding explains.
        """
        from pbig.models.perception.learning import learn_with_resnet

        recipe = recipe_of(samples=samples, seconds=seconds, seed=seed)
        with reporting() as report:
            fitted = learn_with_resnet(self, load_settings(PretrainedSettings), recipe, report)
        self.learned["embedding"] = fitted.artifact(self.version)
        return fitted.explained

    def save_embedding(self, path: str | PathLike[str]) -> None:
        if "embedding" not in self.learned:
            raise InvalidInputError("this model has no embedding: call learn_embedding first")
        write_atomically(Path(path).expanduser(), self.learned["embedding"].file)

    def load_embedding(self, path: str | PathLike[str]) -> None:
        artifact = LearnedArtifact("embedding", self.version, Path(path).expanduser().read_bytes())
        decode_embedding(artifact)
        self.learned["embedding"] = artifact
