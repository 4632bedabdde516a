"""Puts a DCGAN's weights in the order in which they run, from their names and shapes."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, permutations

import torch
from torch import Tensor

from pbig.errors import InvalidInputError
from pbig.models.networks.foreign import COLOURS
from pbig.models.state_dicts import StateDict

# Tensors that training keeps in a network, and that it doesn't draw with.
_KEPT_NOISE = re.compile(r"(fixed|val|validation|sample|test|example)_?(z|noise|latent|input)")
_LABEL = re.compile(r"emb|label|class|cond", re.IGNORECASE)
_BRANCH = re.compile(r"(^|[._])(res|skip|shortcut|sc$|attn|attention)", re.IGNORECASE)
_SPECTRAL = re.compile(r"\.parametrizations\.weight\.(original|0\._u|0\._v)$")
_MOST_GROUPS = 5


class UnreadableError(InvalidInputError):
    """The weights aren't those of layers that run one after another."""


@dataclass(frozen=True)
class Module:
    name: str
    tensors: StateDict

    @property
    def weight(self) -> Tensor:
        return self.tensors["weight"]

    @property
    def batches(self) -> int:
        """How many batches a batch norm has seen. 0 if the file doesn't say."""
        return int(self.tensors.get("num_batches_tracked", 0))

    @property
    def is_norm(self) -> bool:
        return "weight" not in self.tensors or self.weight.ndim == 1


@dataclass(frozen=True)
class Stage:
    """A linear layer or a convolution, with the batch norm that follows it."""

    layer: Module
    inputs: int
    outputs: int
    transposed: bool | None  # None if its shape would do for both.
    norm: Module | None = None

    @property
    def is_linear(self) -> bool:
        return self.layer.weight.ndim == 2

    @property
    def kernel(self) -> int:
        return 1 if self.is_linear else self.layer.weight.shape[2]


@dataclass(frozen=True)
class Chain:
    stages: list[Stage]
    label: Tensor | None  # An embedding of the labels.


def generator_chain(state: StateDict) -> Chain:
    return _chain(state, lambda layers: _growing(layers, []))


def discriminator_chain(state: StateDict) -> Chain:
    return _chain(state, _shrinking)


def slots_between(before: Module, after: Module) -> int | None:
    """How many weightless layers the numbering leaves room for. None if it doesn't show."""
    (parent, _, first), (other, _, second) = before.name.rpartition("."), after.name.rpartition(".")
    numbered = parent == other and first.isdigit() and second.isdigit()
    return int(second) - int(first) - 1 if numbered else None


def _chain(state: StateDict, readings: Callable[[list[Module]], Iterator[list[Stage]]]) -> Chain:
    modules = _modules(state)
    layers = [module for module in modules if not module.is_norm]
    matrices = [m for m in layers if m.weight.ndim == 2 and "bias" not in m.tensors]
    named = [matrix for matrix in matrices if _LABEL.search(matrix.name)]
    fault = UnreadableError("its layers don't lead one after another to 1, 3 or 4 channels")
    labels: list[Module | None] = [*named[:1]] or [None, *matrices[:2]]
    for label in labels:
        rest = [layer for layer in layers if layer is not label]
        for orders in ([rest], _other_orders(rest)):
            fitting = []
            for stages in (stages for order in orders for stages in readings(order)):
                try:
                    fitting.append(_with_norms(stages, modules))
                except UnreadableError as error:
                    fault = error
            if len(fitting) > 1:
                raise UnreadableError("its layers fit together in more than one way")
            if fitting:
                return Chain(fitting[0], label.weight if label else None)
    raise fault


def _modules(state: StateDict) -> list[Module]:
    """In the file's order, but with numbered modules by their numbers."""
    grouped: dict[str, StateDict] = {}
    for key, tensor in state.items():
        key = _SPECTRAL.sub(lambda found: ".weight_" + found[1].removeprefix("0._")[:4], key)
        name, _, part = key.rpartition(".")
        if (tensor.ndim and not _KEPT_NOISE.search(key)) or part == "num_batches_tracked":
            grouped.setdefault(name, {})[part] = tensor
    seen: dict[tuple[str, ...], int] = {}

    def place(name: str) -> list[tuple[bool, int]]:
        path = tuple(name.split("."))
        return [
            (True, int(part))
            if part.isdigit()
            else (False, seen.setdefault(path[: i + 1], len(seen)))
            for i, part in enumerate(path)
        ]

    return [_module(name, grouped[name]) for name in sorted(grouped, key=place)]


def _module(name: str, tensors: StateDict) -> Module:
    tensors = {part: tensor.float() for part, tensor in tensors.items()}
    if tensors.keys() >= {"weight_orig", "weight_u", "weight_v"}:
        parts = (tensors.pop(f"weight_{part}") for part in ("orig", "u", "v"))
        tensors["weight"] = _spectrally_normed(*parts)
    shape = tensors["weight"].shape if "weight" in tensors else ()
    if _BRANCH.search(name) and "reshape" not in name.lower():
        raise UnreadableError(f"`{name}` seems to be in a residual or attention branch")
    if "running_var" in tensors and len(shape) <= 1:
        return Module(name, tensors)
    if len(shape) == 1:
        raise UnreadableError(
            f"`{name}` has no running statistics, so it could be a group, instance or layer norm"
        )
    square = len(shape) == 2 or (len(shape) == 4 and shape[2] == shape[3])
    if not (square and all(shape)) or tensors.keys() - {"weight", "bias"}:
        odd = min(tensors.keys() - {"weight", "bias"}, default="weight" if shape else "bias")
        raise UnreadableError(
            f"`{f'{name}.{odd}'.lstrip('.')}` belongs to no linear layer, square convolution or "
            "batch norm"
        )
    return Module(name, tensors)


def _spectrally_normed(weight: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Its singular vectors run along the outputs: axis 1 if it is transposed, and else axis 0."""
    matrices = [weight.movedim(axis, 0).flatten(1) for axis in range(min(weight.ndim, 2))]
    norms = [left @ m @ right for m in matrices if m.shape == (len(left), len(right))]
    return weight / max(norms, default=torch.nan)


def _natural(module: Module) -> list[str]:
    return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", module.name)]


def _other_orders(layers: list[Module]) -> Iterator[list[Module]]:
    """A safetensors file has no order, and a class may define its layers in any."""
    groups: dict[str, list[Module]] = {}
    for layer in sorted(layers, key=_natural):
        groups.setdefault(re.split(r"\d", layer.name)[0], []).append(layer)
    if len(groups) <= _MOST_GROUPS:
        for order in permutations(groups.values()):
            yield [layer for group in order for layer in group]


def _growing(layers: list[Module], done: list[Stage]) -> Iterator[list[Stage]]:
    """Each way in which the layers lead from a vector to a picture."""
    if not layers:
        if sum(not stage.is_linear for stage in done) > 1 and done[-1].outputs in COLOURS:
            yield done
        return
    layer, last = layers[0], done[-1] if done else None
    rows, columns = layer.weight.shape[:2]
    ways = [Stage(layer, columns, rows, False)]
    if layer.weight.ndim == 4:
        transposed = Stage(layer, rows, columns, True)
        if not last or layer.weight.shape[2] % 2 == 0:
            ways = [transposed]
        else:
            ways = (
                [replace(transposed, transposed=None)] if rows == columns else [transposed, *ways]
            )
    for stage in ways:
        if len(layer.tensors.get("bias", range(stage.outputs))) != stage.outputs:
            continue
        if _follows(stage, last):
            yield from _growing(layers[1:], [*done, stage])


def _follows(stage: Stage, last: Stage | None) -> bool:
    if last is None:
        return stage.inputs > 1
    if not last.is_linear:
        widens_a_picture = last.outputs in (1, 3) and stage.outputs > 4
        return not stage.is_linear and stage.inputs == last.outputs and not widens_a_picture
    side = 1 if stage.is_linear else math.isqrt(last.outputs // stage.inputs)
    grows = stage.is_linear or side > 1 or stage.transposed is not False
    return stage.inputs * side**2 == last.outputs and grows


def _shrinking(layers: list[Module]) -> Iterator[list[Stage]]:
    """The layers, if they lead from a picture to one number."""
    stages = [Stage(m, m.weight.shape[1], m.weight.shape[0], False) for m in layers]
    fits = len(stages) > 1 and not stages[0].is_linear and stages[-1].outputs == 1
    for last, stage in pairwise(stages):
        if stage.is_linear and not last.is_linear:
            fits &= math.isqrt(stage.inputs // last.outputs) ** 2 * last.outputs == stage.inputs
        else:
            fits &= stage.inputs == last.outputs and stage.is_linear >= last.is_linear
    if fits:
        yield stages


def _with_norms(stages: list[Stage], modules: list[Module]) -> list[Stage]:
    """A norm goes with the layer before it in the file, or else with the first of its width."""
    widths = [{stage.outputs} for stage in stages]
    for i, stage in enumerate(stages[1:]):
        if stages[i].is_linear and not stage.is_linear:
            widths[i].add(stage.inputs)
    places = {stage.layer.name: i for i, stage in enumerate(stages)}
    norms: dict[int, Module] = {}
    loose: list[Module] = []
    for before, norm in zip([None, *modules], modules, strict=False):
        place = places.get(before.name) if before else None
        if norm.is_norm and place is not None and _width(norm) in widths[place]:
            norms[place] = norm
        elif norm.is_norm:
            loose.append(norm)
    for index, norm in enumerate(loose := sorted(loose, key=_natural)):
        free = [i for i, width in enumerate(widths) if _width(norm) in width and i not in norms]
        if len(free) != sum(_width(other) == _width(norm) for other in loose[index:]):
            raise UnreadableError(
                f"it isn't clear which layer the batch norm `{norm.name}` follows"
            )
        norms[free[0]] = norm
    return [replace(stage, norm=norms.get(i)) for i, stage in enumerate(stages)]


def _width(norm: Module) -> int:
    return len(norm.tensors["running_var"])
