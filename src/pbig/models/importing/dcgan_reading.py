"""Works out the layers of a DCGAN generator that its weights don't show.

Strides, padding, activations and upsampling leave no weights. But a batch norm has stored the
mean and variance of what reached it in training. So each stretch from one batch norm to the next
is run in every plausible way, and the plainest way that gives those statistics is taken.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice, product

import torch
import torch.nn.functional as F
from torch import Tensor

from pbig.models.importing.dcgan_weights import Module, Stage, UnreadableError, slots_between
from pbig.models.manifest import Prior
from pbig.models.networks.dcgan import LEAKY, RELU, module_for
from pbig.models.networks.layers import (
    Activation,
    BatchNorm,
    Convolution,
    Layer,
    Reshape,
    Upsample,
)
from pbig.models.state_dicts import StateDict

_RARE = (
    *(Activation(function="LeakyReLU", slope=slope) for slope in (0.1, 0.3)),
    *(Activation(function="ELU"), Activation(function="SiLU"), Activation(function="GELU")),
)
# `BatchNorm2d(n, 0.8)`, meant as a momentum, has been copied widely from PyTorch-GAN.
_EPSILONS = (1e-5, 0.8)
# Misfits, in a batch norm's deviations. The true reading of a trained network has about 0.02.
# Statistics lag behind the weights early in training, so it takes far more to speak against one.
_SAMPLING_ERROR, _CLOSE, _FAR = 0.015, 0.08, 0.3
_MOST_TRIALS, _CHANNELS_COMPARED, _LARGEST_SIDE = 400, 32, 2048
SAMPLES, _LEAST_SAMPLES, _MOST_VALUES = 512, 16, 1 << 20


@dataclass(frozen=True)
class Step:
    """A layer with its weights. A number is a rate of dropout, which acts only in training."""

    layer: Layer | float | None
    module: Module | None = None

    @property
    def tensors(self) -> StateDict:
        """Its weights as our own layer holds them."""
        tensors, layer = dict(self.module.tensors) if self.module else {}, self.layer
        if isinstance(layer, BatchNorm) and not tensors.keys() & {"weight", "bias"}:
            tensors |= {"weight": torch.ones(layer.channels), "bias": torch.zeros(layer.channels)}
        if isinstance(layer, Convolution) and tensors["weight"].ndim == 2:
            tensors["weight"] = tensors["weight"].unflatten(1, (-1, layer.kernel, layer.kernel))
        return tensors


Choice = list[Step]  # What one layer may be, the likeliest first.
_DROPOUTS = [Step(None), Step(0.15), Step(0.3), Step(0.5)]


@dataclass
class Reading:
    steps: list[Step] = field(default_factory=list)
    prior: Prior = "normal"
    confirmed: int = 0  # How many of the steps the statistics confirm.
    worst: tuple[float, str] = (0, "")  # The largest misfit, and its batch norm.

    @property
    def doubted(self) -> bool:
        return self.worst[0] >= _CLOSE

    @property
    def contradicted(self) -> str | None:
        """The batch norm whose statistics speak against it."""
        return self.worst[1] if self.worst[0] > _FAR else None

    @property
    def layers(self) -> list[Layer]:
        return [step.layer for step in self.steps if not isinstance(step.layer, float | None)]

    def latest(self, kind: type) -> Layer | None:
        """A network tends to repeat itself."""
        return next((layer for layer in reversed(self.layers) if isinstance(layer, kind)), None)


@torch.no_grad()
def read_generator(stages: list[Stage], inputs: dict[Prior, Tensor]) -> Reading:
    """`inputs` has samples of what the first layer takes, for each prior, the likeliest first.

    Unless every batch norm is accounted for, the reading is the usual one, and confirms nothing.
    """
    tested = _read(stages, inputs, trying=True)
    if tested.confirmed and not tested.doubted:
        return tested
    usual = _read(stages, inputs, trying=False)
    usual.confirmed = 0
    return usual


def _read(stages: list[Stage], inputs: dict[Prior, Tensor], trying: bool) -> Reading:
    reading, start = Reading(prior=next(iter(inputs))), 0
    priors = inputs if trying else [reading.prior]
    given = {prior: inputs[prior][:, :, None, None] for prior in priors}
    for end in [i + 1 for i, stage in enumerate(stages) if stage.norm or i == len(stages) - 1]:
        choices = [c for i in range(start, end) for c in _choices(stages, i, reading)]
        norm, start, steps = stages[end - 1].norm, end, [choice[0] for choice in choices]
        if sides(Reading(reading.steps + steps).layers)[-1] > _LARGEST_SIDE:
            raise UnreadableError(f"its pictures would be over {_LARGEST_SIDE} pixels wide")
        if norm and (trying or norm.batches):
            choices = [c if trying or c is _DROPOUTS else c[:1] for c in choices]
            misfit, reading.prior, steps = _best(choices, given, norm)
            reading.worst = max(reading.worst, (misfit, norm.name))
            if trying and reading.doubted:
                break
            reading.confirmed = len(reading.steps) + len(steps)
        reading.steps += steps
        if norm:
            given = {reading.prior: _run(steps, given[reading.prior])}
    if last := stages[-1].norm:
        reading.steps.append(_norms(last, reading)[0])
    return reading


def sides(layers: list[Layer], side: int = 1) -> list[int]:
    """The side of the maps at first, and after each layer that changes it."""
    found = [side]
    for layer in layers:
        match layer:
            case Convolution():
                found.append(layer.side_after(found[-1]))
            case Upsample():
                found.append(2 * found[-1])
            case Reshape():
                found.append(layer.side)
    return [side for side, _ in groupby(found)]


def _choices(stages: list[Stage], index: int, reading: Reading) -> Iterator[Choice]:
    """What may lie between the layer before a stage and the stage's own batch norm."""
    stage, last = stages[index], stages[index - 1] if index else None
    flat = last is None or (last.is_linear and last.outputs == stage.inputs)
    if last:
        room = slots_between(last.norm or last.layer, stage.layer)
        if last.norm:
            yield _norms(last.norm, reading)
        upsamplings = _upsamplings(stages, index, room, reading)
        if room != 0:
            taken = (room == 1 and upsamplings[0].layer) or _activated(last, reading)
            yield sorted(_activations(reading), key=lambda step: bool(taken and step.layer))
        if last.is_linear and not flat and not _norms_maps(last):
            yield [_reshape(last, stage)]
        if room != 0 and not flat and not stage.transposed:
            yield upsamplings
        # After a plain convolution, dropout's added variance could hide a skip connection's.
        if (last.transposed or last.is_linear) if room is None else room > 1:
            yield _DROPOUTS
    yield [Step(layer, stage.layer) for layer in _convolutions(stages, index, flat, reading)]
    if stage.norm and (after := stages[index + 1 : index + 2]):
        if _norms_maps(stage):
            yield [_reshape(stage, after[0])]
        elif slots_between(stage.layer, stage.norm):
            later = slots_between(stage.norm, after[0].layer)
            yield sorted(_activations(reading), key=lambda step: bool(later and step.layer))
            yield _DROPOUTS


def _activated(stage: Stage, reading: Reading) -> bool:
    """Whether a stage's activation came before its batch norm."""
    return bool(stage.norm) and isinstance(reading.layers[-1], Activation)


def _norms_maps(stage: Stage) -> bool:
    """Whether a linear layer's output is made into maps before its batch norm."""
    return bool(stage.norm and len(stage.norm.tensors["running_var"]) != stage.outputs)


def _reshape(linear: Stage, following: Stage) -> Step:
    return Step(Reshape(side=math.isqrt(linear.outputs // following.inputs)))


def _norms(norm: Module, reading: Reading) -> Choice:
    latest, channels = reading.latest(BatchNorm), len(norm.tensors["running_var"])
    epsilons = sorted(_EPSILONS, key=lambda eps: eps != getattr(latest, "eps", None))
    return [Step(BatchNorm(channels=channels, eps=eps), norm) for eps in epsilons]


def _activations(reading: Reading) -> Choice:
    latest = reading.latest(Activation) or RELU
    return [Step(layer) for layer in dict.fromkeys([latest, RELU, LEAKY, None, *_RARE])]


def _upsamplings(stages: list[Stage], index: int, room: int | None, reading: Reading) -> Choice:
    """A network with no transposed convolution must grow in another way."""
    modes = [Upsample(mode="nearest"), Upsample(mode="bilinear")]
    ways = [Step(mode) for mode in sorted(modes, key=lambda m: m != reading.latest(Upsample))]
    number = stages[index].layer.name.rpartition(".")[2]
    shown = room is not None or (number.isdigit() and int(number) > 0)
    if room == 1 and not stages[index - 1].is_linear:  # That one is the activation.
        return [Step(None), *ways]
    needed = not any(stage.transposed for stage in stages[1:])
    likely = needed and stages[index].kernel > 1 and (shown or index < len(stages) - 1)
    return [*ways, Step(None)] if likely else [Step(None), *ways]


def _convolutions(
    stages: list[Stage], index: int, flat: bool, reading: Reading
) -> list[Convolution]:
    stage, kernel = stages[index], stages[index].kernel

    def way(transposed: bool, stride: int, padding: int, output_padding: int = 0) -> Convolution:
        return Convolution(
            transposed=transposed,
            inputs=stage.inputs,
            outputs=stage.outputs,
            kernel=kernel,
            stride=stride,
            padding=padding,
            output_padding=output_padding,
            bias="bias" in stage.layer.tensors,
        )

    if stage.is_linear:
        return [way(False, 1, 0)]
    if flat:
        return [way(True, 1, padding) for padding in range(2 if kernel > 3 else 1)]
    plain, same = way(False, 1, kernel // 2), way(True, 1, kernel // 2)
    doubling = way(True, 2, (kernel - 1) // 2, kernel % 2)
    others = [way(True, 2, padding) for padding in range((kernel + 1) // 2)] + [way(True, 1, 0)]
    inner = [s for s in stages[1:] if s.transposed is not False and not s.is_linear]
    if kernel == 1:
        ways = [same]
    elif kernel % 2 == 0:
        ways = [doubling, *others]
    elif kernel != 5 and any(other.kernel % 2 == 0 for other in inner):  # Those do the doubling.
        ways = [same, doubling, *others]
    else:
        ways = [doubling, same, *others]
    if stage.transposed is None:
        alike = [
            s.transposed for s in stages[1:] if s.kernel == kernel and s.transposed is not None
        ]
        ways = [*ways, plain] if alike and all(alike) else [plain, *ways]
    elif not stage.transposed:
        ways = [plain]
    if kernel > 1 and plain in ways and sides(reading.layers)[-1] > kernel // 2:
        habit = any(getattr(layer, "reflects", False) for layer in reading.layers)
        ways.insert(0 if habit else len(ways), plain.model_copy(update={"reflects": True}))
    if stage is stages[-1] and stages[index - 1].norm and ways[0].stride == 2:
        side = sides(reading.layers)[-1]  # Such as 13, which only no padding takes to 28.
        ways.sort(key=lambda layer: layer.stride != 2 or layer.side_after(side) % 4 > 0)
    return list(dict.fromkeys(ways))


def _best(
    choices: list[Choice], given: dict[Prior, Tensor], norm: Module
) -> tuple[float, Prior, list[Step]]:
    """The least misfit and its reading. Each departure from the likeliest must fit better still."""

    def departures(trial: tuple[int, ...]) -> int:
        picks = zip(choices, trial[1:], strict=True)
        others = [choice[pick] for choice, pick in picks if pick and choice is not _DROPOUTS]
        return bool(trial[0]) + len(others) + sum(step.layer in _RARE for step in others)

    def cost(misfit: float, count: int) -> float:
        return (misfit + 0.005 * count) * 1.3**count

    priors = list(given)
    trials = product(range(len(priors)), *(range(len(choice)) for choice in choices))
    results: list[tuple[float, float, Prior, list[Step]]] = []
    for trial in sorted(islice(trials, 100_000), key=departures)[:_MOST_TRIALS]:
        count, prior = departures(trial), priors[trial[0]]
        if count and min(result[0] for result in results) < cost(_SAMPLING_ERROR, count):
            break
        steps = [choice[pick] for choice, pick in zip(choices, trial[1:], strict=True)]
        misfit = _misfit(_run(_narrowed(steps), given[prior]), norm)
        results.append((cost(misfit, count), misfit, prior, steps))
        if math.isinf(misfit):  # It has no statistics.
            break
    return min(results, key=lambda result: result[0])[1:]


def _narrowed(steps: list[Step]) -> list[Step]:
    """Only the first channels are compared, so the last layer needn't compute the others."""
    *rest, last = steps
    if not isinstance(last.layer, Convolution):
        return steps
    tensors, kept = last.tensors, slice(_CHANNELS_COMPARED)
    weight = tensors["weight"][:, kept] if last.layer.transposed else tensors["weight"][kept]
    narrow = {name: tensor[kept] for name, tensor in tensors.items()} | {"weight": weight}
    return [*rest, Step(last.layer, Module("", narrow))]


def _run(steps: list[Step], maps: Tensor) -> Tensor:
    """Runs layers as in training, on as many of the samples as memory allows."""
    for step in steps:
        maps = maps[: max(_LEAST_SAMPLES, _MOST_VALUES // maps[0].numel())]
        layer, tensors = step.layer, step.tensors
        weight, bias = tensors.get("weight"), tensors.get("bias")
        match layer:
            case float():
                kept = torch.rand(maps.shape, generator=torch.Generator().manual_seed(0)) >= layer
                maps = maps * kept / (1 - layer)
            case BatchNorm():
                maps = F.batch_norm(maps, None, None, weight, bias, training=True, eps=layer.eps)
            case Convolution(transposed=True):
                sizes = layer.stride, layer.padding, layer.output_padding
                maps = F.conv_transpose2d(maps, tensors["weight"], bias, *sizes)
            case Convolution():
                maps = F.pad(maps, [layer.padding] * 4, "reflect" if layer.reflects else "constant")
                maps = F.conv2d(maps, tensors["weight"], bias, layer.stride)
            case Activation() | Upsample() | Reshape():
                maps = module_for(layer)(maps)
    return maps


def _misfit(maps: Tensor, norm: Module) -> float:
    """How far the maps' means and deviations are from the stored ones.

    After few batches, those still hold a share of their starting values.
    """
    variance, mean = torch.var_mean(maps, (0, 2, 3))
    stored_mean, stored = (norm.tensors[f"running_{n}"][: len(mean)] for n in ("mean", "var"))
    misfits = [math.inf]
    for share in {0, 0.9**norm.batches} - {1}:
        deviation = ((stored - share) / (1 - share) + 1e-8).sqrt()
        shift = (mean - stored_mean / (1 - share)) / deviation
        misfit = torch.hypot(shift, ((variance + 1e-8).sqrt() / deviation).log()).mean()
        misfits.append(float(misfit.nan_to_num(math.inf)))
    return min(misfits)
