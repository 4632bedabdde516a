"""A model around a user's own function or network, for the library."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.models.images import Pixels
from pbig.models.manifest import OutputRange, Prior
from pbig.models.model import Model
from pbig.models.networks.foreign import conventional, one_picture_each
from pbig.models.outputs import (
    RANGES,
    read_range,
    require_finite,
    require_repeatable,
    running,
    takes_an_image,
)
from pbig.models.runner import Runner
from pbig.runtime.compute import CPU
from pbig.schema import read_integer
from pbig.search.space import MAX_DIM, Latents, SearchSpace

_PROBES = 8
_RANGES: dict[object, OutputRange] = {
    **{name: name for name in get_args(OutputRange)},
    **{bounds: name for name, bounds in RANGES.items()},
}


class CallableModel(Model):
    """Every batch is checked, since the function can change under a search that is running."""

    def __init__(
        self,
        generator: Callable[..., Any],
        noise_dim: int,
        prior: Prior,
        output_range: OutputRange | tuple[float, float] | None,
    ) -> None:
        if not callable(generator):
            raise InvalidInputError(f"a generator must be callable, not {generator!r:.80}")
        noise_dim = read_integer(noise_dim, "noise_dim", range(1, MAX_DIM + 1))
        if prior not in get_args(Prior):
            raise InvalidInputError(f"prior must be 'normal' or 'uniform', not {prior!r:.80}")
        given = tuple(output_range) if isinstance(output_range, list) else output_range
        if given is not None and given not in _RANGES:
            raise InvalidInputError("output_range must be (-1, 1), (0, 1), (0, 255) or 'logits'")
        space = SearchSpace(prior=prior, noise_dim=noise_dim)
        self._generator, self._runner = generator, Runner(self._draw, CPU)

        noise = torch.from_numpy(space.sample(_PROBES, np.random.default_rng(0)))
        with _blaming_the_generator():
            self._as_image = takes_an_image(self._run, noise)
            raw = self._call(noise)
            self._shape = raw.shape[1:]
            is_bytes = bool(raw.max() > 2) and torch.equal(raw, raw.round().clamp(0, 255))
            known = _RANGES.get(given) or ("0,255" if is_bytes else None)
            self._range = read_range(raw, known, "output_range")
            require_repeatable(
                *(conventional(x, self._range) for x in (raw, *map(self._call, (noise, noise[:1]))))
            )
        # A function has no weights to hash. Saved searches also compare one of its pictures.
        identity = f"{space.model_dump_json()} {list(self._shape)}"
        name = getattr(generator, "__name__", type(generator).__name__)
        super().__init__(name, hashlib.sha256(identity.encode()).hexdigest()[:32], space)
        self.device = self._input_type().device

    def generate(self, latents: Latents) -> Pixels:
        with _blaming_the_generator():
            return self._runner(torch.tensor(latents), torch.empty(len(latents), 0))

    def _draw(self, noise: Tensor, labels: Tensor) -> Tensor:
        if (raw := self._call(noise)).shape[1:] != self._shape:
            raise InvalidInputError(
                f"a picture's shape is now {list(raw.shape[1:])}, and was {list(self._shape)}"
            )
        return conventional(raw, self._range)

    def _call(self, noise: Tensor) -> Tensor:
        """The generator's pictures [n, channels, height, width], in its own range."""
        require_finite(images := self._run(noise[:, :, None, None] if self._as_image else noise))
        return images

    @torch.no_grad()
    def _run(self, noise: Tensor) -> Tensor:
        with running("Check noise_dim"), _evaluating(self._generator):
            output = self._generator(noise.to(self._input_type(), copy=True))
            output = _as_tensors(output, len(noise))
        return one_picture_each(output, len(noise)).cpu()

    def _input_type(self) -> Tensor:
        """A tensor of the device and precision that the generator takes."""
        weights = self._generator.parameters() if isinstance(self._generator, nn.Module) else ()
        return next((w for w in weights if w.is_floating_point()), torch.empty(0, device=CPU))


def _as_tensors(output: Any, count: int) -> Any:
    """Arrays and PIL images as tensors, and a list of `count` single pictures as one batch."""
    if isinstance(output, Image.Image):
        output = np.asarray(output.convert("RGBA"))
    if isinstance(output, np.ndarray):
        return torch.from_numpy(output.astype(np.float32))
    if not isinstance(output, list | tuple):
        return output
    parts = [_as_tensors(part, count) for part in output]
    singles = len(parts) == count and all(isinstance(p, Tensor) and p.ndim < 4 for p in parts)
    return torch.stack(parts) if singles and isinstance(output, list) else parts


@contextmanager
def _evaluating(generator: object) -> Iterator[None]:
    """Turns a network's dropout and batch statistics off, and leaves it as its owner had it."""
    modules = generator.modules() if isinstance(generator, nn.Module) else ()
    training = [module for module in modules if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


@contextmanager
def _blaming_the_generator() -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        cause = error.__cause__  # Whoever wrote the function wants torch's own words too.
        detail = f" ({cause!s:.300})" if cause and str(cause)[:300] not in str(error) else ""
        raise InvalidInputError(f"can't use this generator: {error}{detail}") from cause
