"""Fits the networks of `pbig.models.modulated`, in a budget that a CPU can afford.

The generator starts as the decoder of a variational autoencoder, which learns the layout and every
mode of the data far sooner than a GAN does. Adversarial steps (hinge loss, spectral norm, shift
augmentation) then sharpen its reconstructions. Samples of the prior stay out of those steps: with
no picture to match, they grow smudges that a small discriminator misses. The published weights are
a moving average.
"""

import copy
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.parametrizations import spectral_norm

from pbig.models.manifest import ModulatedArchitecture
from pbig.models.modulated import Discriminator, Encoder, Generator
from pbig.training.dataset import Dataset

IMAGE_SIZES = (32, 64, 128)
_GENERATOR_CHANNELS = (256, 160, 96, 48, 32)
_DISCRIMINATOR_CHANNELS = (192, 128, 64, 48, 16)


@dataclass(frozen=True)
class GanSettings:
    noise_dim: int = 32
    warmup_steps: int = 1500
    batch_size: int = 16
    seed: int = 0
    kl_weight: float = 1e-3
    reconstruction_weight: float = 12.0
    average_decay: float = 0.998


def architecture_for(image_size: int) -> ModulatedArchitecture:
    depth = image_size.bit_length() - 3
    return ModulatedArchitecture(
        generator_channels=_GENERATOR_CHANNELS[:depth],
        discriminator_channels=_DISCRIMINATOR_CHANNELS[:depth],
    )


class GanTrainer:
    def __init__(self, dataset: Dataset, settings: GanSettings, device: torch.device) -> None:
        self._dataset, self._settings, self._device = dataset, settings, device
        self._odds = _sampling_odds(dataset)
        self.architecture = architecture_for(dataset.images.shape[1])
        sizes = [len(attribute.values) for attribute in dataset.attributes]
        torch.manual_seed(settings.seed)
        self._generator = Generator(settings.noise_dim, sizes, self.architecture.generator_channels)
        self._encoder = Encoder(settings.noise_dim, sizes)
        self._critic = Discriminator(sizes, self.architecture.discriminator_channels)
        self._plain_critic = copy.deepcopy(self._critic)
        for layer in list(self._critic.modules()):
            if isinstance(layer, nn.Conv2d | nn.Linear):
                spectral_norm(layer)
        self.generator = copy.deepcopy(self._generator).eval().requires_grad_(False)
        self.modules = nn.ModuleList([self._generator, self._encoder, self._critic, self.generator])
        self.modules.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._autoencoder = [*self._generator.parameters(), *self._encoder.parameters()]
        self.optimizers = {
            "warmup": torch.optim.Adam(self._autoencoder, 1e-3, fused=True),
            "generator": torch.optim.Adam(self._autoencoder, 5e-4, (0.5, 0.99), fused=True),
            "critic": torch.optim.Adam(self._critic.parameters(), 6e-4, (0.0, 0.99), fused=True),
        }

    def step(self, number: int) -> dict[str, float]:
        """Runs one step and returns its losses. Its randomness depends on the number alone."""
        rng = np.random.default_rng([self._settings.seed, number])
        torch.manual_seed(int(rng.integers(2**63)))
        images, labels = self._batch(rng)
        if number < self._settings.warmup_steps:
            losses = self._warmup_step(images, labels)
        else:
            losses = self._adversarial_step(images, labels)
        self._update_average(min(self._settings.average_decay, number / (number + 20)))
        return {name: loss.item() for name, loss in losses.items()}

    def discriminator(self) -> Discriminator:
        """The discriminator with its spectral norm folded into plain weights."""
        self._critic.eval()
        self._plain_critic.load_state_dict(
            {
                f"{name}.{key}": getattr(layer, key)
                for name, layer in self._critic.named_modules()
                if parametrize.is_parametrized(layer)
                for key in ("weight", "bias")
            }
        )
        self._critic.train()
        return self._plain_critic

    def _batch(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        rows = rng.choice(len(self._odds), self._settings.batch_size, p=self._odds)
        pixels = torch.from_numpy(self._dataset.images[rows]).to(self._device)
        labels = torch.from_numpy(self._dataset.labels[rows]).to(self._device)
        return pixels.permute(0, 3, 1, 2) / 127.5 - 1, labels

    def _encode(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """A draw of each picture's noise, and the mean KL divergence from the prior."""
        mean, log_variance = self._encoder(images, labels)
        kl = 0.5 * (mean**2 + log_variance.exp() - 1 - log_variance).sum(1).mean()
        return mean + (0.5 * log_variance).exp() * torch.randn_like(mean), kl

    def _warmup_step(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        noise, kl = self._encode(images, labels)
        error = F.l1_loss(self._generator(noise, labels), images)
        self.optimizers["warmup"].zero_grad()
        torch.autograd.backward(error + self._settings.kl_weight * kl)
        self.optimizers["warmup"].step()
        return {"error": error, "kl": kl}

    def _adversarial_step(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        noise, kl = self._encode(images, labels)
        fakes = self._generator(noise, labels)
        error = F.l1_loss(fakes, images)

        # Both players learn from the same pass of the discriminator over the fakes.
        with parametrize.cached():
            fake, real = (self._critic(batch, labels) for batch in _shift(fakes, images))
        hinge = F.relu(1 + fake).mean() + F.relu(1 - real).mean()
        likeness = self._settings.reconstruction_weight * (error + self._settings.kl_weight * kl)

        self.modules.zero_grad()
        torch.autograd.backward(likeness - fake.mean(), inputs=self._autoencoder, retain_graph=True)
        torch.autograd.backward(hinge, inputs=list(self._critic.parameters()))
        self.optimizers["generator"].step()
        self.optimizers["critic"].step()
        return {"error": error, "kl": kl, "hinge": hinge}

    def _update_average(self, decay: float) -> None:
        live = self._generator.state_dict()
        for key, average in self.generator.state_dict().items():
            if average.is_floating_point():
                average.lerp_(live[key], 1 - decay)


def _sampling_odds(dataset: Dataset) -> np.ndarray:
    """Draws rare label combinations more often, by the square root of their rarity."""
    _, group, counts = np.unique(dataset.labels, axis=0, return_inverse=True, return_counts=True)
    odds: np.ndarray = counts[group] ** -0.5
    odds /= odds.sum()
    return odds


def _shift(*batches: Tensor) -> list[Tensor]:
    """Moves all by up to a sixteenth of their side, so that they can't be learned by heart."""
    reach = batches[0].shape[-1] // 16
    x, y = torch.randint(-reach, reach + 1, (2,)).tolist()
    return [
        F.pad(batch, (x, -x, y, -y), value=1).contiguous(memory_format=torch.channels_last)
        for batch in batches
    ]
