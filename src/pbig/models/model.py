"""A loaded model: latents in, images and discriminator scores out."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.conditions import SentenceEncoder, source
from pbig.models.folder import TEXT_ENCODER, TOKENIZER, ModelFolder
from pbig.models.images import Pixels
from pbig.models.runner import Runner, to_bytes
from pbig.models.weights import read_networks
from pbig.runtime.compute import CPU
from pbig.search.history import Critic
from pbig.search.space import Latents, SearchSpace

# In deviations. A condition unlike any in training is drawn as the nearest that the model knows.
_LARGEST_CODE = 5


def to_pixels(images: Tensor) -> Pixels:
    return to_bytes(images).cpu().numpy()


def to_images(pixels: np.ndarray) -> Tensor:
    """Pictures [n, side, side, 3] as [n, 3, side, side] in [-1, 1]."""
    return torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1


class Painter(Protocol):
    """As much of a model as a simulated search or an embedding needs."""

    @property
    def space(self) -> SearchSpace: ...

    @property
    def critic(self) -> Critic | None: ...

    def generate(self, latents: Latents) -> Pixels: ...


class Model:
    def __init__(self, folder: ModelFolder, device: torch.device = CPU) -> None:
        self.folder, self._device = folder, device
        self.space = folder.space
        networks, kind = read_networks(folder, device), folder.manifest.architecture.kind
        self._generator, self._discriminator = networks.generator, networks.discriminator
        self._conditioner, self._sentences = networks.conditioner, None
        if (folder.path / TEXT_ENCODER).exists():
            self._sentences = SentenceEncoder(
                {n: folder.path / n for n in (TEXT_ENCODER, TOKENIZER)}
            )
        # Code that we didn't write may do what a CUDA graph can't record.
        self._runner = Runner(
            self._generator, device, False if kind in ("onnx", "custom") else None
        )
        self.differentiable = kind != "onnx"
        states = [network.state_dict() for network in networks.by_file().values()]
        self.nbytes = sum(tensor.nbytes for state in states for tensor in state.values())
        self.nbytes += sum(file.stat().st_size for file in folder.path.glob("*.onnx"))

    @torch.inference_mode()
    def encode(self, given: str | Latents | Pixels) -> Latents:
        """The code for a text, for its embedding, or for a picture [side, side, 3]."""
        conditioning = self.folder.manifest.conditioning
        assert conditioning
        assert self._conditioner
        if isinstance(given, str):
            assert self._sentences
            inputs = self._sentences(given)[None]
        elif given.ndim == 1:
            inputs = torch.tensor(given, dtype=torch.float32)[None]
        else:
            inputs = source(to_images(given[None]), conditioning.kind)
        code: Latents = self._conditioner(inputs.to(self._device))[0].numpy(force=True)
        return code.clip(-_LARGEST_CODE, _LARGEST_CODE)

    def generate(self, latents: Latents) -> Pixels:
        """Latents [n, dim] to pictures [n, size, size, 3]."""
        return self._runner(*self._split(latents))

    def discriminate(
        self, latents: Latents, with_gradient: bool = False
    ) -> tuple[NDArray[np.float32], Latents]:
        """D(G(latent)) [n], and its gradient [n, dim], which is zero unless it is asked for."""
        if self._discriminator is None:
            raise InvalidInputError(f"model {self.folder.manifest.name!r} has no discriminator")
        noise, labels = (part.to(self._device) for part in self._split(latents))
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
        images: Tensor = self._generator(noise.to(self._device), labels.to(self._device))
        return images

    def _split(self, latents: Latents) -> tuple[Tensor, Tensor]:
        noise = torch.tensor(latents[:, : self.space.noise_dim])
        return noise, torch.from_numpy(self.space.labels(latents))
