"""Classes for two generators that others trained on CelebA. See docs/checkpoints.md."""

from torch import nn


class Vae(nn.Module):
    """For the CelebA checkpoints of YannDubs/disentangling-vae."""

    prior, noise_dim = "normal", 10

    def __init__(self):
        super().__init__()
        dense = {"lin1": (10, 256), "lin2": (256, 256), "lin3": (256, 512)}
        up = {"convT_64": 32, "convT1": 32, "convT2": 32, "convT3": 3}
        self.decoder = nn.ModuleDict({name: nn.Linear(*sizes) for name, sizes in dense.items()})
        self.decoder.update({name: nn.ConvTranspose2d(32, n, 4, 2, 1) for name, n in up.items()})

    def forward(self, x):
        for name, layer in self.decoder.items():
            x = layer(x.view(-1, 32, 4, 4) if name == "convT_64" else x)
            x = x.sigmoid() if name == "convT3" else x.relu()
        return x


def block(layer):
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.LeakyReLU(0.2))


class Generator(nn.Module):
    """For the checkpoints of fletchersarip93/face-generator."""

    prior, noise_dim = "uniform", 100

    def __init__(self):
        super().__init__()
        self.generator_deconv = nn.Sequential(
            block(nn.ConvTranspose2d(100, 256, 4, bias=False))[:2],
            block(nn.Conv2d(256, 128, 3, 1, 1, bias=False)),
            *(block(nn.ConvTranspose2d(n, n // 2, 4, 2, 1, bias=False)) for n in (128, 64)),
            nn.Sequential(nn.ConvTranspose2d(32, 3, 4, 2, 1), nn.Tanh()),
        )

    def forward(self, noise):
        return self.generator_deconv(noise[:, :, None, None])


class Discriminator(nn.Module):
    def __init__(self):
        super().__init__()
        self.discriminator = nn.Sequential(
            nn.Sequential(nn.Conv2d(3, 32, 4, 2, 1), nn.LeakyReLU(0.2)),
            *(block(nn.Conv2d(n, 2 * n, 4, 2, 1, bias=False)) for n in (32, 64, 128)),
            nn.Flatten(),
            nn.Linear(1024, 1),
        )

    def forward(self, images):
        return self.discriminator(images)
