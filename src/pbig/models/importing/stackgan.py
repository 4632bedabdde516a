"""Reads a StackGAN++'s shape from its weights."""

import re
from pathlib import Path

from pbig.errors import InvalidInputError
from pbig.models.conditions import SentenceEncoder, text_encoder_files
from pbig.models.importing.options import ALWAYS, Imported, Options, manifest_of
from pbig.models.manifest import Conditioning, StackGanArchitecture
from pbig.models.state_dicts import StateDict, load_strictly
from pbig.models.weights import build

NAME = "StackGAN++"


def is_generator(state: StateDict) -> bool:
    return any(name.startswith("h_net1.") for name in state)


def is_discriminator(state: StateDict) -> bool:
    return "img_code_s16.0.weight" in state


def convert(state: StateDict, critic: StateDict | None, options: Options) -> Imported:
    options.allow_only("a StackGAN++", *ALWAYS, "key", "discriminator", "text_encoder")
    stem, conditioning, files = state["h_net1.fc.0.weight"], None, {}
    stages = max(int(name[5]) for name in state if re.match(r"h_net\d\.", name))
    if any(name.startswith("ca_net.") for name in state):
        outputs, vector_dim = state["ca_net.fc.weight"].shape
        if options.text_encoder:
            files = text_encoder_files(options.text_encoder)
            if (found := len(SentenceEncoder(files)("a bird"))) != vector_dim:
                raise InvalidInputError(
                    f"it was trained on embeddings of {vector_dim} values, and this text encoder "
                    f"gives {found}"
                )
        kind = "text" if files else "vector"
        conditioning = Conditioning(kind=kind, code_dim=outputs // 4, vector_dim=vector_dim)
    elif options.text_encoder:
        raise InvalidInputError("this StackGAN++ has no ca_net, so it takes no --text-encoder")
    architecture = StackGanArchitecture(
        width=len(stem) // 512,
        stages=stages,
        residual_blocks=len({n.split(".")[2] for n in state if n.startswith("h_net2.residual.")}),
        discriminator_width=len(critic["img_code_s16.0.weight"]) if critic else None,
    )
    manifest = manifest_of(
        architecture=architecture,
        noise_dim=stem.shape[1],
        image_size=32 << stages,
        conditioning=conditioning,
    )
    networks, size = build(manifest, Path()), manifest.image_size
    unused = ("ca_net.", *(f"img_net{stage}." for stage in range(1, stages)))
    drawing = {name: tensor for name, tensor in state.items() if not name.startswith(unused)}
    load_strictly(networks.generator, drawing, "the generator doesn't fit a StackGAN++")
    if networks.conditioner:
        weights = {name: state[f"ca_net.{name}"] for name in ("fc.weight", "fc.bias")}
        load_strictly(networks.conditioner, weights, "ca_net doesn't fit a StackGAN++")
    if critic and networks.discriminator:
        complaint = f"the discriminator isn't the one for the last stage's {size}×{size} pictures"
        load_strictly(networks.discriminator, critic, complaint)
    return Imported(manifest, networks, "A StackGAN++", files)
