"""A model with nine attributes, of which three hardly show. It draws by rule, and needs no data.

python benchmarks/portraits.py runs/portraits
pbig models add portraits runs/portraits --trust
"""

import shutil
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

ATTRIBUTES = {
    "hair": ("black", "brown", "blond", "ginger", "grey"),
    "haircut": ("bald", "short", "long", "curly"),
    "skin": ("light", "medium", "dark"),
    "beard": ("none", "moustache", "full"),
    "glasses": ("no", "yes"),
    "hat": ("no", "yes"),
    "eyes": ("brown", "blue", "green"),
    "freckles": ("no", "yes"),
    "earrings": ("no", "yes"),
}
NOISE, SIDE = 16, 64
_HAIR = [(25, 22, 28), (105, 62, 32), (228, 196, 110), (196, 88, 30), (170, 170, 176)]
_SKIN = [(246, 212, 186), (204, 150, 106), (122, 80, 54)]
_EYES = [(84, 50, 24), (52, 100, 170), (56, 116, 70)]
_INK, _WHITE, _LIPS, _GOLD = (30, 26, 30), (250, 250, 250), (160, 56, 62), (236, 190, 50)


class Portraits(nn.Module):
    """Each noise value sets one proportion or shade."""

    def __init__(self) -> None:
        super().__init__()
        self.palette: Tensor
        self.register_buffer("palette", torch.tensor([*_HAIR, *_SKIN, *_EYES]).float())

    def forward(self, noise: Tensor, *labels: Tensor) -> Tensor:
        hair, cut, skin, beard, glasses, hat, eyes, freckles, earrings = labels
        z = (noise / 2).tanh().T[:, :, None, None, None]
        line = torch.linspace(-1, 1, SIDE, device=noise.device)
        x, y = line.abs(), line[:, None]  # A portrait is symmetric.
        hair, skin, eyes = (self.palette[i, :, None, None] for i in (hair, 5 + skin, 8 + eyes))
        canvas = 205 + 35 * torch.cat([z[0], -z[0] / 2, z[1]], 1).expand(-1, -1, SIDE, SIDE)

        def oval(across: Tensor | float, down: Tensor | float, *radii: Tensor | float) -> Tensor:
            """About how far inside it each pixel is."""
            width, height = radii
            return (1 - ((x - across) / width).hypot((y - down) / height)) * (width + height) / 2

        def paint(
            inside: Tensor, colour: Tensor | tuple[int, ...], on: Tensor | None = None
        ) -> None:
            nonlocal canvas
            cover = (inside * SIDE / 2 + 0.5).clamp(0, 1)
            if isinstance(colour, tuple):
                colour = noise.new_tensor(colour)[:, None, None]
            canvas = canvas.lerp(colour, cover if on is None else cover * on[:, None, None, None])

        width, height, volume = 0.48 + 0.1 * z[2], 0.6 + 0.1 * z[3], 0.11 + 0.05 * z[4]
        face, fringe = oval(0, 0, width, height), height * (0.18 * z[5] - 0.55) + x * x / 2
        shirt = 120 + 90 * torch.cat([z[6], z[7], -z[6]], 1)
        paint(oval(0, 0.2, width + 2 * volume, height + 0.3), hair, cut == 2)
        paint(oval(0, -0.25, width + 2 * volume, height) + (22 * x).cos() / 40, hair, cut == 3)
        paint(oval(0, 1.1, 0.85 + 0.15 * z[8], 0.45), shirt)
        paint(oval(width, 0.05, 0.08, 0.12).maximum(face), skin)
        paint((face + volume).minimum(fringe - y), hair, cut > 0)
        paint((face + 0.04).minimum(y - 0.3 + x / 3), hair, beard == 2)

        apart, level, size = 0.21 + 0.05 * z[9], -0.03 + 0.07 * z[10], 0.09 + 0.03 * z[11]
        paint(oval(apart, level, size, 0.7 * size), _WHITE)
        paint(oval(apart, level, size / 2, size / 2), eyes)
        paint(oval(apart, level - 0.15 + 0.5 * z[12] * (x - apart), 0.11, 0.025), _INK)
        paint(oval(0, 0.16, 0.06 + 0.03 * z[13], 0.07), 0.8 * skin)
        paint(oval(0, 0.29, 0.21, 0.05), hair, beard == 1)
        paint(oval(0, 0.4 - 2.5 * z[14] * x * x, 0.17 + 0.07 * z[15], 0.04), _LIPS)
        for across, down in ((0.22, 0.17), (0.3, 0.14), (0.3, 0.22)):
            paint(oval(across, down, 0.016, 0.016), 0.7 * skin, freckles)
        paint(oval(width + 0.03, 0.19, 0.03, 0.03), _GOLD, earrings)
        paint(0.018 - oval(apart, level, 0.17, 0.14).abs(), _INK, glasses)
        crown = (face + 0.2).minimum(-0.55 * height - y)
        paint(crown.maximum(oval(0, -0.55 * height, width + 0.32, 0.07)), 0.6 * shirt, hat)
        return canvas / 127.5 - 1


def write_folder(folder: Path) -> None:
    from pbig.models.folder import GENERATOR, GENERATOR_CODE, MANIFEST
    from pbig.models.manifest import CustomArchitecture, Manifest
    from pbig.search.space import Attribute

    manifest = Manifest(
        name="portraits",
        description="Portraits that are drawn by rule, with nine attributes.",
        architecture=CustomArchitecture(
            generator=f"{GENERATOR_CODE}:Portraits", output_range="-1,1"
        ),
        noise_dim=NOISE,
        image_size=SIDE,
        attributes=tuple(Attribute(name=n, values=values) for n, values in ATTRIBUTES.items()),
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2))
    shutil.copy(__file__, folder / GENERATOR_CODE)
    save_file({"network.palette": Portraits().palette}, folder / GENERATOR)


if __name__ == "__main__":
    write_folder(Path(sys.argv[1]))
