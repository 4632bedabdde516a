"""Reads a DCGAN from its weights, and says what it had to assume."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.models.importing.dcgan_reading import SAMPLES, Reading, Step, read_generator, sides
from pbig.models.importing.dcgan_weights import (
    Chain,
    Stage,
    UnreadableError,
    discriminator_chain,
    generator_chain,
    slots_between,
)
from pbig.models.importing.options import (
    ALWAYS,
    JUDGES_RGBA,
    DiscriminatorError,
    Imported,
    Options,
    manifest_of,
)
from pbig.models.manifest import DcganArchitecture, Prior
from pbig.models.networks.dcgan import LEAKY, SIGMOID, TANH, join
from pbig.models.networks.layers import Activation, BatchNorm, Convolution, Layer, Upsample
from pbig.models.state_dicts import StateDict, load_strictly
from pbig.models.weights import build

NAME = "DCGAN"
Joins = Literal["after", "before", "times"]


def is_generator(state: StateDict) -> bool:
    return _fault(generator_chain, state) is None


def is_discriminator(state: StateDict) -> bool:
    return _fault(discriminator_chain, state) is None and not is_generator(state)


def why_not(state: StateDict) -> str | None:
    """Why a network of convolutions can't be read as a generator."""
    convolutional = sum(tensor.ndim == 4 for tensor in state.values()) > 1
    return _fault(generator_chain, state) if convolutional else None


def convert(state: StateDict, critic: StateDict | None, options: Options) -> Imported:
    own = ("key", "discriminator", "prior", "range", "noise_dim", "labels", "labels_first")
    options.allow_only("a DCGAN", *ALWAYS, *own)
    _require_whole(state, "the generator")
    _require_whole(critic or {}, "the discriminator")
    chain, judge = generator_chain(state), discriminator_chain(critic) if critic else None
    inputs, colours = chain.stages[0].inputs, chain.stages[-1].outputs
    classes, embedded = (None, None) if chain.label is None else chain.label.shape
    takes, judged_classes = _labels_of(judge, colours)
    attributes = options.attributes(classes or judged_classes)
    joins: Joins = "times" if embedded == inputs else "before" if options.labels_first else "after"
    count = len(attributes[0].values) if attributes else 0
    noise_dim = inputs - (0 if joins == "times" else embedded or count)
    if noise_dim < 1:
        raise InvalidInputError("with so many labels, no input is left for the noise")
    if options.noise_dim not in (None, noise_dim):
        raise InvalidInputError(
            f"its noise has {noise_dim} values, not {options.noise_dim}. "
            "If the others are a one-hot label, give --labels A,B,…"
        )

    reading = read_generator(chain.stages, _samples(noise_dim, count, chain.label, joins, options))
    _require_plausible(chain.stages, reading, options)
    reading.steps.append(Step(TANH if options.range in (None, "-1,1") else SIGMOID))
    side, notes = sides(reading.layers)[-1], [_account(reading, options)]
    shape: dict[str, Any] = {"generator_layers": reading.layers, "label_embedding": embedded}
    judging = Reading()
    if judge:
        judging = _read_discriminator(judge, side, colours, judged_classes, count, reading)
        shape |= {"discriminator_layers": judging.layers, "discriminator_labels": takes}
        notes.append("Assumed for the discriminator: LeakyReLU(0.2), and the usual strides.")
    manifest = manifest_of(
        architecture=DcganArchitecture(**shape, label_joins=joins),
        prior=options.prior or reading.prior,
        noise_dim=noise_dim,
        image_size=side,
        attributes=attributes,
    )
    networks = build(manifest, Path())
    _fill(networks.generator, reading, chain.label, "the generator doesn't fit a DCGAN")
    if judge and networks.discriminator:
        _fill(networks.discriminator, judging, judge.label, "the discriminator doesn't fit a DCGAN")
    return Imported(manifest, networks, "A DCGAN").noting(*notes)


def _fault(read: Callable[[StateDict], Chain], state: StateDict) -> str | None:
    try:
        read(state)
    except UnreadableError as error:
        return str(error)
    return None


def _require_whole(state: StateDict, network: str) -> None:
    for name, tensor in state.items():
        if not tensor.isfinite().all():
            raise InvalidInputError(f"{network}'s {name} has weights that are NaN or infinite")
        if (norm := name.removesuffix("running_var")) != name:
            affine = ("weight", "bias") if {f"{norm}weight", f"{norm}bias"} & state.keys() else ()
            if missing := [norm + p for p in ("running_mean", *affine) if norm + p not in state]:
                raise InvalidInputError(f"Missing from {network}: {missing[0]}")


def _samples(
    noise_dim: int, classes: int, embedding: Tensor | None, joins: Joins, options: Options
) -> dict[Prior, Tensor]:
    """What the first layer takes, for each prior. Opposite pairs make the noise's mean exact."""
    generator, shape = torch.Generator().manual_seed(0), (SAMPLES // 2, noise_dim)
    noises: dict[Prior, Tensor] = {
        "normal": torch.randn(shape, generator=generator),
        "uniform": 2 * torch.rand(shape, generator=generator) - 1,
    }
    noises = {prior: torch.stack([x, -x], 1).flatten(0, 1) for prior, x in noises.items()}
    if options.prior:
        noises = {options.prior: noises[options.prior]} | noises
    if not classes:
        return noises
    indices = torch.arange(SAMPLES) % classes
    label = F.one_hot(indices, classes) if embedding is None else embedding[indices]
    return {prior: join(noise, label, joins) for prior, noise in noises.items()}


def _require_plausible(stages: list[Stage], reading: Reading, options: Options) -> None:
    """A reading that nothing confirms is taken only where custom leaves little doubt."""
    if options.range == "0,255":
        raise InvalidInputError("a DCGAN's --range is -1,1 for a last tanh, or 0,1 for a sigmoid")
    usual = all(stage.transposed and stage.kernel == 4 for stage in stages[:-1])
    transposed = all(stage.transposed or stage.is_linear for stage in stages[:-1])
    if (reading.contradicted and not usual) or (reading.doubted and not transposed):
        raise UnreadableError(
            f"it has a DCGAN's weights, but no DCGAN gives the statistics of its batch norm "
            f"`{reading.worst[1]}`. It may have skip connections, or take labels (--labels). "
            "Give its own code, with --class"
        )
    if stages[0].is_linear and not any(stage.norm for stage in stages) and not options.range:
        raise InvalidInputError(
            "it could be a GAN or a VAE's decoder, and weights don't show how it ends: give "
            "--range -1,1 for a tanh or --range 0,1 for a sigmoid, or its own code with --class"
        )
    if sides(reading.layers)[-1] < 8:
        raise UnreadableError(
            "its weights don't show how its pictures grow to 8 pixels or more: give --class"
        )


def _account(reading: Reading, options: Options) -> str:
    """What was confirmed and what was assumed, for the user to check."""
    *body, last = reading.steps
    known = Reading(body[: reading.confirmed]).layers
    guessed = Reading(body[reading.confirmed :]).layers
    ending = "a last Sigmoid" if last.layer == SIGMOID else "a last Tanh"
    ending += "" if options.range else " (for a sigmoid, give --range 0,1)"
    assumed = f"{_described(guessed, sides(known)[-1])}, and {ending}".lstrip(", ")
    prior = f"a {reading.prior} prior"
    if known:
        differs = options.prior not in (None, reading.prior)
        opening = (
            f"Its batch-norm statistics fit {prior}{', unlike --prior' * differs}, "
            f"{_described(known, 1)}. Assumed after the last batch norm: {assumed}."
        )
    else:
        doubt = (
            f"the statistics of `{reading.contradicted}` speak against this reading"
            if reading.contradicted
            else "no batch-norm statistics confirm them"
        )
        opening = (
            f"Weights don't show strides, padding or activations, and {doubt}. Assumed: {prior}, "
            f"{assumed}. Any other weightless layer was taken for dropout, not for a norm."
        )
    return f"{opening} If the samples look wrong, give --class."


def _described(layers: list[Layer], side: int) -> str:
    facts = [str(layer) for layer in layers if isinstance(layer, Activation)]
    facts += [f"{layer.mode} upsampling" for layer in layers if isinstance(layer, Upsample)]
    facts += [f"eps {n.eps}" for n in layers if isinstance(n, BatchNorm) and n.eps > 0.01]
    facts += ["mirrored padding" for c in layers if isinstance(c, Convolution) and c.reflects]
    grown = sides(layers, side)[1:]
    size = f"growth to {' → '.join(map(str, grown))} pixels" if grown else "no growth"
    return ", ".join([*dict.fromkeys(facts), size])


def _labels_of(judge: Chain | None, colours: int) -> tuple[str | None, int | None]:
    """How a discriminator takes its label, and of how many. They follow the picture's channels."""
    extra = judge.stages[0].inputs - colours if judge else 0
    if judge and judge.label is not None:
        return "embedding", len(judge.label)
    return ("planes", extra) if extra > 1 else (None, None)


def _read_discriminator(
    judge: Chain, side: int, colours: int, classes: int | None, labels: int, drawing: Reading
) -> Reading:
    if colours == 4:
        raise DiscriminatorError(JUDGES_RGBA)
    planes = 1 if judge.label is not None else classes or 0
    if judge.stages[0].inputs != colours + planes or classes not in (None, labels):
        raise DiscriminatorError("it is for pictures with other channels or labels")
    eps = getattr(drawing.latest(BatchNorm), "eps", 1e-5)
    # Every layer halves the size, or else only those with an even kernel.
    for odd_halves in (True, False):
        reading = Reading()
        for stage, following in zip(judge.stages, [*judge.stages[1:], None], strict=True):
            last = reading.latest(Convolution)
            halves = stage.kernel % 2 == 0 or (odd_halves and stage.kernel > 1)
            layer = _judging_layer(stage, last, following is None, halves)
            if sides(reading.layers, side)[-1] + 2 * layer.padding < layer.kernel:
                break
            if stage.is_linear and sides(reading.layers, side)[-1] != layer.kernel:
                break
            after = [Step(LEAKY)] if following else []
            if stage.norm:
                norm = Step(BatchNorm(channels=stage.outputs, eps=eps), stage.norm)
                early = slots_between(stage.layer, stage.norm)
                after = [*after, norm] if early else [norm, *after]
            reading.steps += [Step(layer, stage.layer), *after]
        else:
            if sides(reading.layers, side)[-1] == 1:
                return reading
    raise DiscriminatorError(f"its layers don't take a picture of {side}×{side} to one number")


def _judging_layer(stage: Stage, last: Any, is_last: bool, halves: bool) -> Convolution:
    inputs = last.outputs if last else stage.inputs
    kernel = math.isqrt(stage.inputs // inputs) if stage.is_linear else stage.kernel
    whole = stage.is_linear or is_last
    return Convolution(
        inputs=inputs,
        outputs=stage.outputs,
        kernel=kernel,
        stride=2 if halves and not whole else 1,
        padding=0 if whole else (kernel - 1) // 2,
        bias="bias" in stage.layer.tensors,
    )


def _fill(network: nn.Module, reading: Reading, label: Tensor | None, complaint: str) -> None:
    steps = [step for step in reading.steps if not isinstance(step.layer, float | None)]
    state = {
        f"main.{index}.{name}": tensor
        for index, step in enumerate(steps)
        for name, tensor in step.tensors.items()
    }
    load_strictly(
        network.eval(), state | ({} if label is None else {"label.weight": label}), complaint
    )
