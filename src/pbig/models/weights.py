"""Writes networks into a model folder, and reads stored weights back."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from pbig.errors import InvalidInputError
from pbig.models.captions.completer_file import decode_completer
from pbig.models.diffusion.loading import load_pipeline
from pbig.models.diffusion.sampler import Sampler
from pbig.models.folder import (
    CARD,
    CONDITIONER,
    DISCRIMINATOR,
    GENERATOR,
    MANIFEST,
    ONNX_GENERATOR,
    ModelFolder,
)
from pbig.models.manifest import Manifest
from pbig.models.networks import custom, dcgan, modulated, onnx, stackgan, stylegan2
from pbig.models.state_dicts import load_strictly
from pbig.runtime.compute import CPU
from pbig.search.embedding import decode_embedding
from pbig.search.interviewer_file import decode_interviewer
from pbig.search.learned import ArtifactKind, LearnedArtifact
from pbig.search.strategies.paper.warm_start import decode_warm_start


@dataclass
class Networks:
    generator: nn.Module
    discriminator: nn.Module | None = None
    conditioner: nn.Module | None = None

    def by_file(self) -> dict[str, nn.Module]:
        """The networks whose weights we keep, by the name of their file."""
        named = zip((GENERATOR, DISCRIMINATOR, CONDITIONER), vars(self).values(), strict=True)
        apart = onnx.Generator | Sampler | None  # These have files of their own.
        return {name: network for name, network in named if not isinstance(network, apart)}


def write_folder(
    path: Path, manifest: Manifest, networks: Networks, card: str, files: Mapping[str, Path] = {}
) -> None:
    """`files` are copied in, under their keys."""
    path.mkdir(parents=True, exist_ok=True)
    for name, network in networks.by_file().items():
        state, plain = network.state_dict(), torch.contiguous_format
        (path / name).write_bytes(save({k: v.clone(memory_format=plain) for k, v in state.items()}))
    for name, file in files.items():
        shutil.copyfile(file, path / name)
    (path / CARD).write_text(card, "utf-8")
    (path / MANIFEST).write_bytes(manifest.model_dump_json(indent=2).encode() + b"\n")


def read_networks(folder: ModelFolder, device: torch.device) -> Networks:
    networks = build(folder.manifest, folder.path, device)
    if not folder.has_discriminator:
        networks.discriminator = None
    for name, network in networks.by_file().items():
        _load(network, folder.path / name)
        network.to(device)
        if folder.manifest.architecture.kind not in ("custom", "stylegan2"):
            network.to(memory_format=torch.channels_last)
    return networks


def build(manifest: Manifest, path: Path, device: torch.device = CPU) -> Networks:
    """A manifest's networks, with weights that are yet to be loaded.

    `path` has the files of ONNX and custom ones, and of a pipeline, which is loaded onto `device`.
    """
    noise, code, sizes = manifest.noise_dim, manifest.code_dim, manifest.label_sizes
    conditioning, built = manifest.conditioning, manifest.architecture
    match built.kind:
        case "modulated":
            return Networks(
                modulated.Generator(noise, sizes, built.generator_channels),
                modulated.Discriminator(sizes, code, built.discriminator_channels),
                modulated.conditioner(conditioning) if conditioning else None,
            )
        case "dcgan":
            judged, side = (
                built.discriminator_layers or built.discriminator_channels,
                manifest.image_size,
            )
            return Networks(
                dcgan.Generator(noise, sum(sizes), built),
                dcgan.Discriminator(sum(sizes), side, built) if judged else None,
            )
        case "stackgan++":
            return Networks(
                stackgan.Generator(noise, code, built),
                stackgan.Discriminator(code, built) if built.discriminator_width else None,
                stackgan.Conditioner(conditioning.vector_dim or 1, code) if conditioning else None,
            )
        case "stylegan2":
            channels = built.discriminator_channels
            return Networks(
                stylegan2.Generator(
                    noise, built.style_dim, built.generator_channels, built.colours
                ),
                stylegan2.Discriminator(channels, built.colours) if channels else None,
            )
        case "onnx":
            return Networks(onnx.Generator(onnx.open_session(path / ONNX_GENERATOR), built))
        case "diffusers":
            return Networks(Sampler(load_pipeline(path, built.runs_code, device), built))
        case "custom":
            return Networks(
                custom.Generator(built, path),
                custom.Discriminator(built, path) if built.discriminator else None,
            )


def _load(network: nn.Module, path: Path) -> None:
    try:
        state = load_file(path)
    except SafetensorError as error:
        raise InvalidInputError(f"can't load {path}: {error}") from error
    load_strictly(network, state, f"can't load {path}")
    network.eval().requires_grad_(False)


def require_fit(artifact: LearnedArtifact) -> None:
    """Refuses a file that isn't of its kind, or was learned for another model version."""
    decoders: dict[ArtifactKind, Callable[[LearnedArtifact], object]] = {
        "warm-start": decode_warm_start,
        "embedding": decode_embedding,
        "interviewer": decode_interviewer,
        "caption-generator": decode_completer,
    }
    decoders[artifact.kind](artifact)
