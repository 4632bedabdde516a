"""Calls a diffusers pipeline so that each picture is a function of its latent alone."""

import copy
import inspect
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache, cached
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pbig.errors import InvalidInputError
from pbig.models.diffusion.architecture import DiffusersArchitecture
from pbig.models.diffusion.noise import starting_noise
from pbig.models.networks.foreign import conventional
from pbig.models.outputs import require_finite, running
from pbig.search.prompts import LongPromptError, prompt_code, read_prompt
from pbig.search.space import Latents

_MOST_DEFAULT_STEPS, _PROMPTS_KEPT = 50, 16
# Schedulers that add noise at every step, each with its twin that adds none. Any other such
# scheduler gets the same noise for every picture.
_DETERMINISTIC: dict[str, tuple[str, dict[str, str]]] = {
    "DDPMScheduler": ("DDIMScheduler", {"timestep_spacing": "trailing"}),
    "EulerAncestralDiscreteScheduler": ("EulerDiscreteScheduler", {}),
    "KDPM2AncestralDiscreteScheduler": ("KDPM2DiscreteScheduler", {}),
}
# The first would change the size, and the second's effect depends on what else is installed.
_TURNED_OFF = ("use_resolution_binning", "clean_caption")


def parameters_of(pipeline: Any) -> dict[str, Any]:
    """What a pipeline can be called with, and each default."""
    given = inspect.signature(pipeline.__call__).parameters.values()
    return {p.name: p.default for p in given if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def sampling_for(
    pipeline: Any, steps: int | None, guidance: float | None, size: int | None
) -> DiffusersArchitecture:
    """Refuses a pipeline that needs more than a prompt, and an option that it would ignore."""
    name, taken = type(pipeline).__name__, parameters_of(pipeline)
    needed = [n for n, default in taken.items() if default is inspect.Parameter.empty]
    if others := [n for n in (*needed, *taken.keys() & {"image", "num_frames"}) if n != "prompt"]:
        raise InvalidInputError(
            f"{name} takes {others[0]!r}. pbig takes unconditional and text-to-image pipelines"
        )
    if not {"num_inference_steps", "generator", "output_type"} <= taken.keys():
        raise InvalidInputError(f"{name} is no pipeline that draws pictures from noise in steps")
    for option, value, parameter in (
        ("guidance", guidance, "guidance_scale"),
        ("size", size, "height"),
    ):
        if value is not None and parameter not in taken:
            raise InvalidInputError(f"{name} takes no {option}")
    if steps is None:
        steps = min(taken["num_inference_steps"] or _MOST_DEFAULT_STEPS, _MOST_DEFAULT_STEPS)
    return DiffusersArchitecture(steps=steps, guidance=guidance, size=size)


class Sampler(nn.Module):
    """A pipeline as a generator. The pipeline that it is given stays as it was.

    Pictures are drawn one at a time: a batch of another size rounds differently, and each further
    step would magnify that.
    """

    def __init__(self, pipeline: Any, architecture: DiffusersArchitecture) -> None:
        super().__init__()
        self._pipeline, self._architecture = _deterministic(pipeline), architecture
        self._lock, taken = threading.Lock(), parameters_of(pipeline)
        self.prompted = "prompt" in taken
        # A tokenizer serves one thread at a time, and no prompt should wait for a picture.
        self._counting, parts = threading.Lock(), pipeline.components
        self._tokenizers = [copy.deepcopy(parts[n]) for n in parts if "tokenizer" in n and parts[n]]
        given = {
            "num_inference_steps": architecture.steps,
            "guidance_scale": architecture.guidance,
            "height": architecture.size,
            "width": architecture.size,
            **{name: False for name in _TURNED_OFF if name in taken},
        }
        self._options = {name: value for name, value in given.items() if value is not None}

    @property
    def nbytes(self) -> int:
        networks = [c for c in self._pipeline.components.values() if isinstance(c, nn.Module)]
        return sum(tensor.nbytes for n in networks for tensor in n.state_dict().values())

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        with running():
            images = torch.cat([self._draw(latent) for latent in noise.detach().float().cpu()])
        require_finite(images)
        return conventional(images, "0,1")

    def encode(self, prompt: str) -> Latents:
        """Refuses a prompt whose end no text encoder would read."""
        code, most = prompt_code(prompt), parameters_of(self._pipeline).get("max_sequence_length")
        with self._counting:
            readers = [
                (len(tokenizer(prompt).input_ids), most or tokenizer.model_max_length)
                for tokenizer in self._tokenizers
            ]
        if readers and all(tokens > limit for tokens, limit in readers):
            raise LongPromptError(
                "can't use this text: it has {} tokens, and the model reads {}".format(*readers[-1])
            )
        return code

    def _draw(self, latent: Tensor) -> Tensor:
        sizes = np.cumsum([self._architecture.frequencies, self._architecture.seeds]).tolist()
        frequencies, weights, code = latent.tensor_split(sizes)
        prompt = {"prompt": read_prompt(code.numpy())} if self.prompted else {}
        # A scheduler keeps its place between steps, so a pipeline serves one thread at a time.
        with self._lock, _FirstNoise(partial(starting_noise, frequencies, weights)):
            generator = torch.Generator().manual_seed(0)
            output = self._pipeline(
                **prompt, **self._options, generator=generator, output_type="np"
            )
        return torch.from_numpy(np.asarray(output.images, np.float32))


class _FirstNoise(TorchFunctionMode):
    """Replaces the first noise that this thread draws.

    Unconditional pipelines take no `latents`, and others want theirs packed or scaled, each in
    its own way. All of them begin with `torch.randn`.
    """

    def __init__(self, noise: Callable[[torch.Size], Tensor]) -> None:
        super().__init__()
        self._noise: Callable[[torch.Size], Tensor] | None = noise

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is torch.randn and self._noise:
            result, self._noise = self._noise(result.shape).to(result), None
        return result


def _deterministic(pipeline: Any) -> Any:
    """A copy that shares the networks, has a scheduler of its own, and remembers its prompts."""
    import diffusers

    pipeline, changes = copy.copy(pipeline), dict[str, str]()
    kind, config = type(pipeline.scheduler), pipeline.scheduler.config
    # Only DDPM's own scheduler can take a network that also predicts the variance.
    if kind.__name__ in _DETERMINISTIC and "learned" not in config.get("variance_type", ""):
        twin, changes = _DETERMINISTIC[kind.__name__]
        kind = getattr(diffusers, twin)
    pipeline.scheduler = kind.from_config(config, **changes)
    pipeline.set_progress_bar_config(disable=True)
    if hasattr(pipeline, "encode_prompt"):
        remembering = cached(LRUCache(_PROMPTS_KEPT), key=lambda *args, **more: repr((args, more)))
        pipeline.encode_prompt = remembering(pipeline.encode_prompt)
    return pipeline
