"""DCGANs as people write them, each with the layers that its weights don't show."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn import BatchNorm2d as Norm
from torch.nn import Conv2d as Conv
from torch.nn import ConvTranspose2d as Up

NOISE_DIM = 20


class Stack(nn.Module):
    def __init__(self, *layers, name="main"):
        super().__init__()
        self.add_module(name, nn.Sequential(*layers))

    def forward(self, noise):
        (layers,) = self.children()
        return layers(noise if isinstance(layers[0], nn.Linear) else noise[:, :, None, None])


def example(*between, colours=3, bias=False, activation=nn.ReLU, last=None):
    """PyTorch's example at 32×32, with `between` after each activation."""
    layers = [Up(NOISE_DIM, 32, 4, bias=bias), Norm(32), activation(), *between]
    for width in (32, 16):
        up = Up(width, width // 2, 4, 2, 1, bias=bias)
        layers += [up, Norm(width // 2), activation(), *between]
    return Stack(*layers, *(last or [Up(8, colours, 4, 2, 1, bias=bias)]), nn.Tanh())


def block(layer, activation=nn.ReLU):
    return nn.Sequential(layer, Norm(layer.out_channels), activation())


def ending_in(layer):
    return example(last=[Up(8, 8, 4, 2, 1), Norm(8), nn.ReLU(), layer])


def from_linear(kernel, *sizes):
    return Stack(
        *(nn.Linear(NOISE_DIM, 32 * 16), nn.Unflatten(1, (32, 4, 4)), Norm(32), nn.ReLU()),
        *block(Up(32, 16, kernel, *sizes)),
        *(Up(16, 3, kernel, *sizes), nn.Tanh()),
    )


class Named(nn.Module):
    """Its norms are defined after all its convolutions."""

    def __init__(self):
        super().__init__()
        self.deconv1, self.deconv2 = Up(NOISE_DIM, 16, 4), Up(16, 16, 4, 2, 1)
        self.out = Up(16, 1, 4, 2, 1)
        self.bn1, self.bn2 = Norm(16), Norm(16)

    def forward(self, noise):
        maps = F.relu(self.bn1(self.deconv1(noise[:, :, None, None])))
        return self.out(F.relu(self.bn2(self.deconv2(maps)))).tanh()


class Upsampling(nn.Module):
    """In the manner of PyTorch-GAN, whose 0.8 lands in `eps`."""

    def __init__(self, mode="nearest"):
        super().__init__()
        self.l1 = nn.Sequential(nn.Linear(NOISE_DIM, 16 * 16))
        self.conv_blocks = nn.Sequential(
            Norm(16),
            *(nn.Upsample(scale_factor=2, mode=mode), Conv(16, 16, 3, 1, 1)),
            *(Norm(16, 0.8), nn.LeakyReLU(0.2)),
            *(nn.Upsample(scale_factor=2, mode=mode), Conv(16, 8, 3, 1, 1)),
            *(Norm(8, 0.8), nn.LeakyReLU(0.2)),
            *(Conv(8, 3, 3, 1, 1), nn.Tanh()),
        )

    def forward(self, noise):
        return self.conv_blocks(self.l1(noise).view(-1, 16, 4, 4))


def leaky():
    return nn.LeakyReLU(0.2)


# Custom is enough to read these.
USUAL = {
    "example": example,
    "biases": lambda: example(bias=True),
    "dropout": lambda: example(nn.Dropout(0.3)),
    "two weightless layers": lambda: example(nn.Dropout2d(0.2), nn.Identity()),
    "nested": lambda: Stack(
        *(block(Up(NOISE_DIM, 16, 4)), block(Up(16, 8, 4, 2, 1)), Up(8, 3, 4, 2, 1), nn.Tanh()),
        name="gen",
    ),
    "named": Named,
    "last transposed 1x1": lambda: ending_in(Up(8, 3, 1)),
    "last plain 1x1": lambda: ending_in(Conv(8, 3, 1)),
    "last transposed 3x3": lambda: ending_in(Up(8, 3, 3, 1, 1)),
    "last plain 3x3": lambda: ending_in(Conv(8, 3, 3, 1, 1)),
    "linear, kernel 4": lambda: from_linear(4, 2, 1),
    "linear, kernel 5": lambda: from_linear(5, 2, 2, 1),
    "linear, kernel 3": lambda: from_linear(3, 2, 1, 1),
    "linear, kernel 2": lambda: from_linear(2, 2),
    "linear, kernel 6": lambda: from_linear(6, 2, 2),
    "first kernel 7": lambda: Stack(
        *block(Up(NOISE_DIM, 16, 7)), *block(Up(16, 8, 4, 2, 1)), Up(8, 1, 4, 2, 1), nn.Tanh()
    ),
    "spectral norm": lambda: Stack(
        *block(nn.utils.spectral_norm(Up(NOISE_DIM, 16, 4))),
        *block(nn.utils.parametrizations.spectral_norm(Up(16, 16, 4, 2, 1))),
        *(Up(16, 3, 4, 2, 1), nn.Tanh()),
    ),
    "nested, norm after activation": lambda: Stack(
        nn.Sequential(Up(NOISE_DIM, 16, 4), nn.ReLU(), Norm(16)),
        nn.Sequential(Up(16, 8, 4, 2, 1), nn.ReLU(), Norm(8)),
        *(Up(8, 3, 4, 2, 1), nn.Tanh()),
    ),
    "norm after activation": lambda: Stack(
        *(Up(NOISE_DIM, 16, 4), nn.ReLU(), Norm(16), Up(16, 8, 4, 2, 1), nn.ReLU(), Norm(8)),
        *(Up(8, 3, 4, 2, 1), nn.Tanh()),
    ),
}
# Only their batch-norm statistics tell these from the usual.
UNUSUAL = {
    "leaky": lambda: example(activation=leaky),
    "leaky with dropout": lambda: example(nn.Dropout(0.5), activation=leaky),
    "SiLU": lambda: example(activation=nn.SiLU),
    "upsampling": Upsampling,
    "bilinear upsampling": lambda: Upsampling("bilinear"),
    "mirrored padding": lambda: Stack(
        *(block(Up(NOISE_DIM, 16, 4)), nn.Upsample(scale_factor=2), nn.ReflectionPad2d(1)),
        *(*block(Conv(16, 8, 3)), nn.Upsample(scale_factor=2), nn.ReflectionPad2d(1)),
        *(Conv(8, 3, 3), nn.Tanh()),
    ),
    "dropout before the norm": lambda: Stack(
        nn.Sequential(Up(NOISE_DIM, 16, 4), nn.Dropout(0.3), Norm(16), nn.ReLU()),
        nn.Sequential(Up(16, 8, 4, 2, 1), nn.Dropout(0.3), Norm(8), nn.ReLU()),
        *(Up(8, 3, 4, 2, 1), nn.Tanh()),
    ),
    "no padding": lambda: Stack(
        *(block(Up(NOISE_DIM, 32, 3, 2)), block(Up(32, 16, 4, 1)), block(Up(16, 8, 3, 2))),
        nn.Sequential(Up(8, 1, 4, 2), nn.Tanh()),
    ),
    "a stride of 1": lambda: Stack(
        *(nn.Linear(NOISE_DIM, 16 * 49, bias=False), nn.BatchNorm1d(16 * 49), leaky()),
        nn.Unflatten(1, (16, 7, 7)),
        *block(Up(16, 12, 5, 1, 2), leaky),
        *block(Up(12, 8, 5, 2, 2, 1), leaky),
        *(Up(8, 1, 5, 2, 2, 1), nn.Tanh()),
    ),
}


def normal(count):
    return torch.randn(count, NOISE_DIM)


@torch.no_grad()
def trained(make, noise=normal, batches=25, seed=0):
    """A network with random weights, whose batch norms have seen `batches` batches."""
    torch.manual_seed(seed)
    network = make()
    for module in network.modules():
        if isinstance(module, Norm | nn.BatchNorm1d):
            module.weight.uniform_(0.7, 1.5)
            module.bias.normal_(0, 0.2)
        elif isinstance(module, Up | Conv) and not batches:
            module.weight.mul_(2)  # Or else its pictures would be flat.
    *_, last = (module for module in network.modules() if isinstance(module, Up | Conv))
    last.weight.mul_(3)  # For contrast.
    for _ in range(batches):
        network(noise(32))
    return network.eval().requires_grad_(False)
