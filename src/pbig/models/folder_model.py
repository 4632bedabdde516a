"""A model folder, loaded: latents in, images and discriminator scores out."""

import re
import threading
import warnings
from contextlib import nullcontext
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.catalog import Catalog
from pbig.models.condition_input import Given
from pbig.models.conditions import SentenceEncoder, source
from pbig.models.diffusion.sampler import Sampler
from pbig.models.folder import TEXT_ENCODER, TOKENIZER, ModelFolder, read_folder
from pbig.models.images import Pixels
from pbig.models.manifest import NAME_PATTERN
from pbig.models.memory.footprint import Batches, is_opaque, modest_batches
from pbig.models.memory.measuring import weights_of
from pbig.models.memory.shortage import Halving
from pbig.models.model import Model
from pbig.models.previews import SAMPLES, Drawing, checked_drawing
from pbig.models.runner import Runner, to_images
from pbig.models.weights import Networks, read_networks, require_fit
from pbig.runtime.compute import CPU
from pbig.runtime.settings import Settings, load_settings
from pbig.search.learned import noun
from pbig.search.space import Latents
from pbig.search.strategy import Critic

# In deviations. A condition unlike any in training is drawn as the nearest that the model knows.
_LARGEST_CODE = 5


class FolderModel(Model):
    """It takes any number of latents, and runs them in `batches`."""

    def __init__(
        self,
        folder: ModelFolder,
        device: torch.device = CPU,
        batches: Batches | None = None,
        networks: Networks | None = None,
    ) -> None:
        """`networks` are the folder's, if they are loaded already."""
        folder.verify()
        super().__init__(folder.manifest.name, folder.version, folder.space)
        self.folder, self.manifest, self.device = folder, folder.manifest, device
        self.conditioning = folder.manifest.conditioning
        self.has_discriminator, self.parts = folder.has_discriminator, folder.parts()
        networks, kind = networks or read_networks(folder, device), self.manifest.architecture.kind
        self.batches = batches or modest_batches(folder, device.type)
        # ONNX Runtime would keep the memory of two runs at once for good.
        self._turn = threading.Lock() if kind == "onnx" else nullcontext()
        self._generator, self._discriminator = networks.generator, networks.discriminator
        self._conditioner, self._sentences = networks.conditioner, None
        if (folder.path / TEXT_ENCODER).exists():
            self._sentences = SentenceEncoder(
                {n: folder.path / n for n in (TEXT_ENCODER, TOKENIZER)}
            )
        # Code that we didn't write may do what a CUDA graph can't record.
        buckets = False if is_opaque(folder) else None
        self._runner = Runner(self._generator, device, buckets, self.batches.pictures)
        self._drawing = Halving(self.batches.pictures)
        self._judging = Halving(self.batches.gradients)
        self.differentiable = kind not in ("onnx", "diffusers")
        self.nbytes = weights_of(folder, networks)

    @torch.inference_mode()
    def encode(self, given: Given) -> Latents:
        if isinstance(self._generator, Sampler) and isinstance(given, str):
            return self._generator.encode(given)
        conditioning = self.conditioning
        assert conditioning
        assert self._conditioner
        if isinstance(given, str):
            assert self._sentences
            inputs = self._sentences(given)[None]
        elif given.ndim == 1:
            inputs = torch.tensor(given, dtype=torch.float32)[None]
        else:
            inputs = source(to_images(given[None]), conditioning.kind)
        code: Latents = self._conditioner(inputs.to(self.device))[0].numpy(force=True)
        return code.clip(-_LARGEST_CODE, _LARGEST_CODE)

    def generate(self, latents: Latents) -> Pixels:
        with self._turn:
            return self._runner(*self._split(latents))

    @torch.inference_mode()
    def preview(self, latents: Latents) -> Pixels:
        """`generate`, faster and less exactly. It is for a model whose plan has `previews`."""
        if not (draw := self._previewing):
            return self.generate(latents)
        return draw(*self._split(latents))

    @cached_property
    def _previewing(self) -> Drawing | None:
        samples = self.space.sample(SAMPLES, np.random.default_rng(0))
        return checked_drawing(self.name, self._generator, *self._split(samples))

    def discriminate(
        self, latents: Latents, with_gradient: bool = False
    ) -> tuple[NDArray[np.float32], Latents]:
        """D(G(latent)) [n], and its gradient [n, dim], which is zero unless it is asked for."""
        if self._discriminator is None:
            raise InvalidInputError(f"model {self.name!r} has no discriminator")
        found = self._judging(len(latents), lambda rows: self._judge(latents[rows], with_gradient))
        return np.concatenate([s for s, _ in found]), np.concatenate([g for _, g in found])

    def _judge(self, latents: Latents, with_gradient: bool) -> tuple[NDArray[np.float32], Latents]:
        assert self._discriminator is not None
        noise, labels = (part.to(self.device) for part in self._split(latents))
        code = noise[:, self.space.width - self.space.code_dim :].clone()
        images = self._generator(noise.requires_grad_(with_gradient), labels)
        scores = self._discriminator(images, labels, code)
        gradient = np.zeros_like(latents)
        if with_gradient:
            (slopes,) = torch.autograd.grad(scores.sum(), noise)
            gradient[:, : self.space.noise_dim] = slopes.numpy(force=True)
        return scores.numpy(force=True), gradient

    @property
    def critic(self) -> Critic | None:
        if self._discriminator is None:
            return None
        return lambda latents: self.discriminate(latents, with_gradient=True)[1]

    def draw(self, noise: Tensor, labels: Tensor) -> Tensor:
        """Images [n, channels, size, size] in [-1, 1], which gradients can pass through."""
        if noise.requires_grad:  # Smaller batches would all be kept for the gradient.
            return self._images(noise, labels)
        return torch.cat(self._drawing(len(noise), lambda r: self._images(noise[r], labels[r])))

    def _images(self, noise: Tensor, labels: Tensor) -> Tensor:
        with self._turn:
            images: Tensor = self._generator(noise.to(self.device), labels.to(self.device))
        return images

    def _split(self, latents: Latents) -> tuple[Tensor, Tensor]:
        noise = torch.tensor(latents[:, : self.space.width])
        return noise, torch.from_numpy(self.space.labels(latents))


def load_model(source: str | PathLike[str], device: torch.device, trust: bool) -> FolderModel:
    """A model with its current warm start and embedding, or a folder with those that it holds."""
    path = Path(source).expanduser()
    if isinstance(source, str) and re.fullmatch(NAME_PATTERN, source):
        catalog = Catalog(load_settings(Settings))
        if source in catalog.releases() or not path.is_dir():
            model = FolderModel(catalog.named(source), device)
            model.name, model.learned = source, catalog.learned(model.version)
            return model
    if path.is_file():
        raise InvalidInputError(
            f"{path} is a file, and no model folder: import it with `pbig models add NAME FILE`, "
            "or load it yourself and use Model.from_callable"
        )
    if (folder := read_folder(path)).manifest.runs_code and not trust:
        raise InvalidInputError(
            f"{path} names Python code: if you trust its maker, pass trust=True"
        )
    model = FolderModel(folder, device)
    for artifact in folder.learned():
        try:
            require_fit(artifact)
        except InvalidInputError as error:
            warnings.warn(f"Left out the {noun(artifact.kind)} in {path}: {error}.", stacklevel=3)
        else:
            model.learned[artifact.kind] = artifact
    return model
