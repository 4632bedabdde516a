"""Two generators that others trained on CelebA, in layouts that `pbig models add` doesn't read.

celeba32-generator.pt, celeba32-discriminator.pt: fletchersarip93/face-generator, Apache-2.0.
celeba64-vae.pt: YannDubs/disentangling-vae, MIT.
"""

import hashlib

import torch
import torch.nn.functional as F
from trials import Subject

from pbig.models.model import to_pixels
from pbig.runtime.files import write_atomically
from pbig.search.embedding import decode_embedding, encode_embedding
from pbig.search.space import SearchSpace
from pbig.training.embedding import learn_embedding
from pbig.training.recipe import EmbeddingRecipe
from pbig.training.senses import Senses


class Weights:
    def __init__(self, path):
        self._state = torch.load(path, "cpu", weights_only=True)
        self.hash = hashlib.sha256(path.read_bytes()).hexdigest()[:32]

    def of(self, layer):
        return self._state[f"{layer}.weight"], self._state.get(f"{layer}.bias")

    def normalise(self, x, layer):
        statistics = (self._state[f"{layer}.running_{name}"] for name in ("mean", "var"))
        return F.batch_norm(x, *statistics, *self.of(layer))


class Gan:
    space = SearchSpace(prior="uniform", noise_dim=100)

    def __init__(self, folder):
        self.weights = Weights(folder / "celeba32-generator.pt")
        self._judge = Weights(folder / "celeba32-discriminator.pt")

    def generate(self, latents):
        return to_pixels(self._draw(torch.tensor(latents)))

    def critic(self, latents):
        noise = torch.tensor(latents, requires_grad=True)
        x = self._draw(noise)
        for i in range(4):
            x = F.conv2d(x, *self._judge.of(f"discriminator.{i}.0"), 2, 1)
            x = F.leaky_relu(self._judge.normalise(x, f"discriminator.{i}.1") if i else x, 0.2)
        scores = F.linear(x.flatten(1), *self._judge.of("discriminator.5"))
        return torch.autograd.grad(scores.sum(), noise)[0].numpy()

    def _draw(self, noise):
        def layer(i):
            return self.weights.of(f"generator_deconv.{i}.0")

        def normalise(x, i):
            return self.weights.normalise(x, f"generator_deconv.{i}.1")

        x = normalise(F.conv_transpose2d(noise[:, :, None, None], *layer(0)), 0)
        x = F.leaky_relu(normalise(F.conv2d(x, *layer(1), 1, 1), 1), 0.2)
        for i in (2, 3):
            x = F.leaky_relu(normalise(F.conv_transpose2d(x, *layer(i), 2, 1), i), 0.2)
        return F.conv_transpose2d(x, *layer(4), 2, 1).tanh()


class Vae:
    space, critic = SearchSpace(prior="normal", noise_dim=10), None

    def __init__(self, folder):
        self.weights = Weights(folder / "celeba64-vae.pt")

    def generate(self, latents):
        x = torch.tensor(latents)
        for name in ("lin1", "lin2", "lin3"):
            x = F.linear(x, *self.weights.of(f"decoder.{name}")).relu()
        x = x.view(-1, 32, 4, 4)
        for name in ("convT_64", "convT1", "convT2"):
            x = F.conv_transpose2d(x, *self.weights.of(f"decoder.{name}"), 2, 1).relu()
        x = F.conv_transpose2d(x, *self.weights.of("decoder.convT3"), 2, 1)
        return to_pixels(2 * x.sigmoid() - 1)


def subject(model, folder):
    """The model with an embedding, which is learned once and kept in `folder`. No warm start."""
    version = model.weights.hash
    if not (path := folder / f"embedding-{version}.safetensors").exists():
        senses = Senses(None, torch.device("cpu"))
        learned = learn_embedding(model, senses, EmbeddingRecipe(), lambda *_: None)
        write_atomically(path, encode_embedding(learned.embedding, version))
    aids = {"embedding": hashlib.sha256(path.read_bytes()).hexdigest()}
    return Subject(model, version, None, decode_embedding(path.read_bytes(), version), aids)
