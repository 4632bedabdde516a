"""Writes networks into a model folder, and reads stored weights back."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from pbig.errors import InvalidInputError
from pbig.models import dcgan, modulated
from pbig.models.catalog import Catalog
from pbig.models.folder import CARD, DISCRIMINATOR, GENERATOR, MANIFEST, ModelFolder
from pbig.models.manifest import Manifest
from pbig.search.embedding import Embedding, decode_embedding
from pbig.search.ensemble import Parameters
from pbig.search.warm_start import decode_warm_start


def write_folder(
    path: Path, manifest: Manifest, generator: nn.Module, discriminator: nn.Module | None, card: str
) -> None:
    path.mkdir(parents=True, exist_ok=True)
    for name, network in ((GENERATOR, generator), (DISCRIMINATOR, discriminator)):
        if network is not None:
            tensors = {key: value.contiguous() for key, value in network.state_dict().items()}
            (path / name).write_bytes(save(tensors))
    (path / CARD).write_text(card, "utf-8")
    (path / MANIFEST).write_bytes(manifest.model_dump_json(indent=2).encode() + b"\n")


def read_networks(folder: ModelFolder, device: torch.device) -> tuple[nn.Module, nn.Module | None]:
    """The generator and, if there is one, the discriminator. Both take (input, labels)."""
    generator, discriminator = _build(folder.manifest)
    _load(generator, folder.path / GENERATOR, device)
    if discriminator is None or not folder.has_discriminator:
        return generator, None
    _load(discriminator, folder.path / DISCRIMINATOR, device)
    return generator, discriminator


def read_warm_start(catalog: Catalog, id: str | None, model_version: str) -> Parameters | None:
    """None where there is no id, which means a cold start."""
    return decode_warm_start(catalog.read("warm-start", id), model_version) if id else None


def read_embedding(catalog: Catalog, id: str | None, model_version: str) -> Embedding | None:
    """None where there is no id, which means that a search goes by the latents alone."""
    return decode_embedding(catalog.read("embedding", id), model_version) if id else None


def _build(manifest: Manifest) -> tuple[nn.Module, nn.Module | None]:
    architecture = manifest.architecture
    if architecture.kind == "dcgan":
        channels = architecture.discriminator_channels
        return (
            dcgan.Generator(manifest.noise_dim, architecture.generator_channels),
            dcgan.Discriminator(channels) if channels else None,
        )
    sizes = [len(attribute.values) for attribute in manifest.attributes]
    return (
        modulated.Generator(manifest.noise_dim, sizes, architecture.generator_channels),
        modulated.Discriminator(sizes, architecture.discriminator_channels),
    )


def _load(network: nn.Module, path: Path, device: torch.device) -> None:
    try:
        network.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError) as error:
        raise InvalidInputError(f"can't load {path}: {error}") from error
    if not all(value.isfinite().all() for value in network.state_dict().values()):
        raise InvalidInputError(f"{path} has weights that are NaN or infinite")
    network.eval().requires_grad_(False)
    network.to(device).to(memory_format=torch.channels_last)
