"""Reads a DCGAN's shape from its weights."""

import re
from pathlib import Path
from typing import Any

from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.importing.options import ALWAYS, Imported, Options, manifest_of
from pbig.models.manifest import DcganArchitecture
from pbig.models.state_dicts import StateDict, load_strictly
from pbig.models.weights import build

NAME = "DCGAN"


def is_discriminator(state: StateDict) -> bool:
    kernels = _kernels(state)
    return len(kernels) > 1 and kernels[-1].shape[0] == 1


def is_generator(state: StateDict) -> bool:
    kernels = _kernels(state)
    return len(kernels) > 1 and kernels[-1].shape[1] in (1, 3) and not is_discriminator(state)


def convert(state: StateDict, critic: StateDict | None, options: Options) -> Imported:
    options.allow_only(
        "a DCGAN", *ALWAYS, "key", "discriminator", "prior", "labels", "labels_first"
    )
    state, kernels = _with_label_named(state), _kernels(state)
    inputs, channels = kernels[0].shape[0], tuple(kernel.shape[1] for kernel in kernels)
    classes, embedded = state["label.weight"].shape if "label.weight" in state else (None, None)
    shape: dict[str, Any] = {"generator_channels": channels, "label_embedding": embedded}
    if critic:
        critic = _with_label_named(critic)
        shape |= _discriminator_shape(critic, channels)
        classes = shape.pop("classes") or classes
    attributes = options.attributes(classes)
    joins = "times" if embedded == inputs else "before" if options.labels_first else "after"
    if attributes and joins != "times":
        inputs -= embedded or len(attributes[0].values)
    if inputs < 1:
        raise InvalidInputError("with so many labels, no input is left for the noise")
    manifest = manifest_of(
        architecture=DcganArchitecture(**shape, label_joins=joins),
        prior=options.prior or "normal",
        noise_dim=inputs,
        image_size=2 ** (len(channels) + 1),
        attributes=attributes,
    )
    networks = build(manifest, Path())
    load_strictly(networks.generator, state, "the generator doesn't fit a DCGAN")
    if critic and networks.discriminator:
        load_strictly(networks.discriminator, critic, "the discriminator doesn't fit a DCGAN")
    return Imported(manifest, networks, "A DCGAN")


def _discriminator_shape(critic: StateDict, drawn: tuple[int, ...]) -> dict[str, Any]:
    """Input channels beyond the picture's are its label."""
    channels = tuple(kernel.shape[1] for kernel in reversed(_kernels(critic)))
    extra, embedded = channels[-1] - drawn[-1], "label.weight" in critic
    if len(channels) != len(drawn) or extra < 0 or (extra == 1) != embedded:
        raise InvalidInputError("the discriminator is for images of another size or depth")
    return {
        "discriminator_channels": channels,
        "discriminator_labels": "embedding" if embedded else "planes" if extra else None,
        "classes": len(critic["label.weight"]) if embedded else extra or None,
    }


def _with_label_named(state: StateDict) -> StateDict:
    """A lone matrix beside `main` is the labels' embedding, whatever it was called."""
    others = [name for name in state if not name.startswith("main.")]
    if len(others) != 1 or state[others[0]].ndim != 2:
        return state
    return {"label.weight" if name in others else name: tensor for name, tensor in state.items()}


def _kernels(state: StateDict) -> list[Tensor]:
    numbered = {
        int(match[1]): tensor
        for name, tensor in state.items()
        if (match := re.fullmatch(r"main\.(\d+)\.weight", name)) and tensor.shape[2:] == (4, 4)
    }
    return [numbered[index] for index in sorted(numbered)]
