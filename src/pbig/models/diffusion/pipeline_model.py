"""A model around a pipeline that the user has loaded, for the library."""

import hashlib
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError

from pbig.errors import InvalidInputError, explain
from pbig.models.condition_input import Given
from pbig.models.diffusion.architecture import DiffusersArchitecture
from pbig.models.diffusion.sampler import Sampler, sampling_for
from pbig.models.images import Pixels
from pbig.models.manifest import Conditioning, Manifest
from pbig.models.model import Model
from pbig.models.runner import to_pixels
from pbig.search.prompts import PROMPT_BYTES
from pbig.search.space import Latents


class PipelineModel(Model):
    def __init__(
        self, pipeline: Any, steps: int | None, guidance: float | None, size: int | None
    ) -> None:
        if not (callable(pipeline) and hasattr(pipeline, "components")):
            raise InvalidInputError(f"this is no diffusers pipeline: {pipeline!r:.80}")
        try:
            architecture = sampling_for(pipeline, steps, guidance, size)
        except ValidationError as error:
            raise InvalidInputError(explain(error.errors())) from None
        self.sampler = Sampler(pipeline, architecture)
        self.manifest = manifest = _manifest(self.sampler, architecture)
        # Hashing gigabytes would hold up a notebook. Saved searches also compare one picture.
        version = hashlib.sha256(manifest.model_dump_json().encode()).hexdigest()[:32]
        super().__init__(type(pipeline).__name__, version, manifest.space)
        self.conditioning, self.device = manifest.conditioning, pipeline.device

    def generate(self, latents: Latents) -> Pixels:
        labels = torch.empty(1, 0)
        return np.concatenate(
            [to_pixels(self.sampler(latent[None], labels)) for latent in torch.tensor(latents)]
        )

    def encode(self, given: Given) -> Latents:
        assert isinstance(given, str)
        return self.sampler.encode(given)


def _manifest(sampler: Sampler, architecture: DiffusersArchitecture) -> Manifest:
    """It takes one picture to learn their size."""
    code = PROMPT_BYTES if sampler.prompted else 0
    latent = torch.zeros(1, architecture.frequencies + architecture.seeds + code)
    latent[0, architecture.frequencies] = 1
    return Manifest(
        name="new",
        architecture=architecture,
        noise_dim=latent.shape[1],
        image_size=sampler(latent, torch.empty(1, 0)).shape[-1],
        conditioning=Conditioning(kind="prompt", code_dim=code) if code else None,
    )
