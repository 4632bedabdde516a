"""Fits the networks of `pbig.models.networks.modulated`, in a budget that a CPU can afford.

The generator starts as the decoder of a variational autoencoder, which learns the layout and every
mode of the data far sooner than a GAN does. Adversarial steps (hinge loss, spectral norm, shift
augmentation) then sharpen its reconstructions. Samples of the prior stay out of those steps: with
no picture to match, they grow smudges that a small discriminator misses. The published weights are
a moving average. A VAE is the same run with no adversarial steps.

A text or a picture to go by becomes a code, which the generator gets with noise added, as in
StackGAN's conditioning augmentation. The code is free and the noise costs KL divergence, so the
noise learns only what the condition leaves open. The discriminator is matching-aware: a real
picture with another one's code counts as fake.

Sources: the VAE (Kingma and Welling, 2014), spectral normalisation (Miyato et al., 2018), StackGAN
(Zhang et al., 2017), and the matching-aware discriminator (Reed et al., 2016).
"""

import copy
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.parametrizations import spectral_norm

from pbig.models.conditions import edges, source
from pbig.models.manifest import Conditioning, ModulatedArchitecture
from pbig.models.networks.modulated import Discriminator, Encoder, Generator, conditioner
from pbig.models.runner import to_images
from pbig.training.dataset import Dataset

IMAGE_SIZES = (32, 64, 128)
_GENERATOR_CHANNELS = (256, 160, 96, 48, 32)
_DISCRIMINATOR_CHANNELS = (192, 128, 64, 48, 16)
_CODE_DIMS = {"text": 24, "edges": 32, "image": 64}


@dataclass(frozen=True)
class GanSettings:
    noise_dim: int = 32
    warmup_steps: int = 1500
    batch_size: int = 16
    seed: int = 0
    kl_weight: float = 1e-3
    reconstruction_weight: float = 12.0
    average_decay: float = 0.998
    code_noise: float = 0.4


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
        self.conditioning, code_dim = None, 0
        if kind := dataset.condition:
            code_dim = _CODE_DIMS[kind]
            self.conditioning = Conditioning(
                kind=kind, code_dim=code_dim, vector_dim=dataset.vector_dim
            )
        self.noise_dim = settings.noise_dim + code_dim
        self._generator = Generator(self.noise_dim, sizes, self.architecture.generator_channels)
        self._encoder = Encoder(settings.noise_dim, sizes, code_dim)
        self._critic = Discriminator(sizes, code_dim, self.architecture.discriminator_channels)
        self._conditioner = conditioner(self.conditioning) if self.conditioning else nn.Identity()
        self._plain_critic = copy.deepcopy(self._critic)
        for layer in list(self._critic.modules()):
            if isinstance(layer, nn.Conv2d | nn.Linear):
                spectral_norm(layer)
        self.generator = copy.deepcopy(self._generator).eval().requires_grad_(False)
        self.conditioner = copy.deepcopy(self._conditioner).eval().requires_grad_(False)
        self.modules = nn.ModuleList([self._generator, self._encoder, self._critic, self.generator])
        self.modules.extend([self._conditioner, self.conditioner])
        self.modules.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        learners = (self._generator, self._encoder, self._conditioner)
        self._autoencoder = [
            parameter for network in learners for parameter in network.parameters()
        ]
        self.optimizers = {
            "warmup": torch.optim.Adam(self._autoencoder, 1e-3, fused=True),
            "generator": torch.optim.Adam(self._autoencoder, 5e-4, (0.5, 0.99), fused=True),
            "critic": torch.optim.Adam(self._critic.parameters(), 6e-4, (0.0, 0.99), fused=True),
        }

    def step(self, number: int) -> dict[str, float]:
        """Runs one step and returns its losses. Its randomness depends on the number alone."""
        rng = np.random.default_rng([self._settings.seed, number])
        torch.manual_seed(int(rng.integers(2**63)))
        learn = (
            self._warmup_step if number < self._settings.warmup_steps else self._adversarial_step
        )
        losses = learn(*self._batch(rng))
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

    def codes(self, rows: np.ndarray) -> Tensor:
        """The codes that the published model gives these pictures' conditions."""
        codes: Tensor = self.conditioner(self._conditions(rows, False))
        return codes

    def _batch(self, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        rows = self._odds.searchsorted(rng.random(self._settings.batch_size), "right")
        images = to_images(self._dataset.images[rows]).to(self._device)
        labels = torch.from_numpy(self._dataset.labels[rows]).to(self._device)
        return images, labels, self._conditioner(self._conditions(rows, True))

    def _conditions(self, rows: np.ndarray, varied: bool) -> Tensor:
        if (kind := self._dataset.condition) is None:
            return torch.empty(len(rows), 0, device=self._device)
        if kind == "text":
            return torch.from_numpy(self._dataset.conditions[rows]).to(self._device)
        images = to_images(self._dataset.conditions[rows]).to(self._device)
        return source(_as_people_draw(images) if varied and kind == "edges" else images, kind)

    def _reconstruct(self, images: Tensor, labels: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
        """Each picture from a draw of its noise, and the mean KL divergence from the prior."""
        code = code + self._settings.code_noise * torch.randn_like(code)
        mean, log_variance = self._encoder(images, labels, code)
        kl = 0.5 * (mean**2 + log_variance.exp() - 1 - log_variance).sum(1).mean()
        noise = mean + (0.5 * log_variance).exp() * torch.randn_like(mean)
        return self._generator(torch.cat([noise, code], 1), labels), kl

    def _warmup_step(self, images: Tensor, labels: Tensor, code: Tensor) -> dict[str, Tensor]:
        fakes, kl = self._reconstruct(images, labels, code)
        error = F.l1_loss(fakes, images)
        self.optimizers["warmup"].zero_grad()
        torch.autograd.backward(error + self._settings.kl_weight * kl)
        self.optimizers["warmup"].step()
        return {"error": error, "kl": kl}

    def _adversarial_step(self, images: Tensor, labels: Tensor, code: Tensor) -> dict[str, Tensor]:
        fakes, kl = self._reconstruct(images, labels, code)
        error, critic, code = F.l1_loss(fakes, images), self._critic, code.detach()

        # Both players learn from the same pass of the discriminator over the fakes.
        with parametrize.cached():
            seen = [critic.head(critic.trunk(batch)) for batch in _shift(fakes, images)]
        fake, real = (critic.score(batch, labels, code) for batch in seen)
        wrong = fake
        if self.conditioning:
            wrong = torch.cat([fake, critic.score(seen[1], labels, code.roll(1, 0))])
        hinge = F.relu(1 + wrong).mean() + F.relu(1 - real).mean()
        likeness = self._settings.reconstruction_weight * (error + self._settings.kl_weight * kl)

        self.modules.zero_grad()
        torch.autograd.backward(likeness - fake.mean(), inputs=self._autoencoder, retain_graph=True)
        torch.autograd.backward(hinge, inputs=list(self._critic.parameters()))
        self.optimizers["generator"].step()
        self.optimizers["critic"].step()
        return {"error": error, "kl": kl, "hinge": hinge}

    def _update_average(self, decay: float) -> None:
        for own, mean in ((self._generator, self.generator), (self._conditioner, self.conditioner)):
            live = own.state_dict()
            for key, average in mean.state_dict().items():
                if average.is_floating_point():
                    average.lerp_(live[key], 1 - decay)


def _as_people_draw(images: Tensor) -> Tensor:
    """Most become line drawings, with more or fewer lines and with gaps. The rest stay photos."""

    def chance(*shape: int) -> Tensor:
        return torch.rand(len(images), 1, *shape, device=images.device)

    lines = edges(images, 0.2 + 0.6 * chance(1, 1))
    gaps = F.interpolate(chance(8, 8), lines.shape[-1]) < 0.2 * chance(1, 1)
    photos = F.interpolate(images, lines.shape[-1], mode="bilinear", antialias=True)
    return torch.where(chance(1, 1) < 0.7, torch.where(gaps, 1, lines.sign()), photos)


def _sampling_odds(dataset: Dataset) -> np.ndarray:
    """Cumulative. Rare label combinations are drawn more often, by the root of their rarity."""
    _, group, counts = np.unique(dataset.labels, axis=0, return_inverse=True, return_counts=True)
    odds: np.ndarray = (counts[group] ** -0.5).cumsum()
    odds /= odds[-1]
    return odds


def _shift(*batches: Tensor) -> list[Tensor]:
    """Moves all by up to a sixteenth of their side, so that they can't be learned by heart."""
    reach = batches[0].shape[-1] // 16
    x, y = torch.randint(-reach, reach + 1, (2,)).tolist()
    return [
        F.pad(batch, (x, -x, y, -y), value=1).contiguous(memory_format=torch.channels_last)
        for batch in batches
    ]
