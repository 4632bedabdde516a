"""Models of each kind with random weights, in the layouts that their authors save.

Each function writes one into a folder, and gives the arguments that `pbig models add` needs.
"""

import importlib
import runpy
from itertools import pairwise
from pathlib import Path

import torch
from torch import nn

from pbig.models.manifest import StackGanArchitecture
from pbig.models.networks import stackgan, stylegan2

_TINY = Path(__file__).parents[1] / "tests/support/pipelines.py"
_CLASS = """
from torch import nn


class Generator(nn.Module):
    prior, noise_dim = "normal", {size}

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear({size}, 512), nn.ReLU(), nn.Linear(512, 3 * 64 * 64))

    def forward(self, noise):
        return self.layers(noise).tanh().view(-1, 3, 64, 64)
"""


def _settled(network, *inputs):
    """Gives batch norm the statistics of its inputs, without which all pictures would be grey."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        network.train()(*inputs)
    return network.eval()


def dcgan_network():
    torch.manual_seed(0)
    layers = [nn.ConvTranspose2d(100, 512, 4, bias=False)]
    for inputs, outputs in pairwise((512, 256, 128, 64, 3)):
        layers += [nn.BatchNorm2d(inputs), nn.ReLU()]
        layers.append(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False))
    return _settled(nn.Sequential(*layers, nn.Tanh()), torch.randn(16, 100, 1, 1))


def dcgan(folder):
    """DCGAN, 64 px."""
    torch.save(dcgan_network().state_dict(prefix="main."), folder / "netG.pth")
    return [folder / "netG.pth"]


def stackgan_plus(folder):
    """StackGAN++, 256 px."""
    torch.manual_seed(0)
    network = stackgan.Generator(
        100, 0, StackGanArchitecture(width=64, stages=3, residual_blocks=2)
    )
    torch.save(_settled(network, torch.randn(4, 100), None).state_dict(), folder / "netG.pth")
    return [folder / "netG.pth"]


def _stylegan2(folder, channels):
    torch.manual_seed(0)
    state = stylegan2.Synthesis(512, channels).state_dict()
    for name, tensor in state.items():
        if name.startswith("to_rgb") and name.endswith("conv.weight"):
            tensor *= 0.1  # So that its pictures stay within [-1, 1].
    state |= stylegan2.Mapping(512, 8).state_dict(prefix="style.")
    critic = stylegan2.Discriminator(channels).state_dict()
    del critic["spread"]
    torch.save({"g_ema": state, "d": critic}, folder / "550000.pt")
    return [folder / "550000.pt"]


def stylegan2_64(folder):
    """StyleGAN2 with its discriminator, 64 px."""
    return _stylegan2(folder, [512] * 5)


def stylegan2_1024(folder):
    """StyleGAN2 with its discriminator, 1024 px."""
    return _stylegan2(folder, [512] * 5 + [256, 128, 64, 32])


def onnx(folder):
    """The DCGAN in ONNX."""
    path, batch = folder / "generator.onnx", [{0: torch.export.Dim("batch")}]
    example = (torch.randn(2, 100, 1, 1),)
    torch.onnx.export(dcgan_network(), example, path, dynamic_shapes=batch, verbose=False)
    return [path, "--prior", "normal"]


def _class(folder, size):
    torch.manual_seed(0)
    (path := folder / "mine.py").write_text(_CLASS.format(size=size))
    torch.save(runpy.run_path(str(path))["Generator"]().state_dict(), folder / "weights.pt")
    return [folder / "weights.pt", "--class", f"{path}:Generator"]


def class_100(folder):
    """A class, 100 latent values, 64 px."""
    return _class(folder, 100)


def class_3072(folder):
    """A class, 3,072 latent values, 64 px."""
    return _class(folder, 3072)


def _saved(pipeline, folder):
    importlib.import_module("transformers").logging.disable_progress_bar()
    pipeline.save_pretrained(folder)
    return folder


def unconditional(folder):
    """A tiny unconditional pipeline, 10 steps, 32 px."""
    return [_saved(runpy.run_path(str(_TINY))["unconditional"](), folder), "--steps", 10]


def text_to_image(folder):
    """A tiny text-to-image pipeline, 4 steps, 32 px."""
    return [_saved(runpy.run_path(str(_TINY))["stable_diffusion"](), folder), "--steps", 4]


def sd_turbo(folder):
    """A pipeline of SD-Turbo's size, 1 step, 512 px."""
    import diffusers
    import transformers

    torch.manual_seed(0)
    tokenizer = runpy.run_path(str(_TINY))["stable_diffusion"]().tokenizer
    # These are the sizes of Stable Diffusion 2.1, which SD-Turbo was distilled from.
    unet = diffusers.UNet2DConditionModel(
        sample_size=64,
        attention_head_dim=(5, 10, 20, 20),
        cross_attention_dim=1024,
        use_linear_projection=True,
    ).half()
    vae = diffusers.AutoencoderKL(
        block_out_channels=(128, 256, 512, 512),
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        layers_per_block=2,
    ).half()
    sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
    text = transformers.CLIPTextModel(transformers.CLIPTextConfig(num_hidden_layers=23, **sizes))
    scheduler = diffusers.EulerDiscreteScheduler(timestep_spacing="trailing", steps_offset=1)
    pipeline = diffusers.StableDiffusionPipeline(
        vae, text.half(), tokenizer, unet, scheduler, None, None, requires_safety_checker=False
    )
    return [_saved(pipeline, folder), "--steps", 1, "--guidance", 0]


KINDS = {
    "dcgan": dcgan,
    "stackgan": stackgan_plus,
    "stylegan2-64": stylegan2_64,
    "stylegan2-1024": stylegan2_1024,
    "onnx": onnx,
    "class-100": class_100,
    "class-3072": class_3072,
    "unconditional": unconditional,
    "text-to-image": text_to_image,
}
