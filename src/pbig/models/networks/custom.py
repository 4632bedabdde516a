"""A user's own networks, from an installed module or from files in the model folder."""

import ast
import importlib
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from functools import reduce
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.models.manifest import CustomArchitecture
from pbig.models.networks.fixed_noise import FixedNoise
from pbig.models.networks.foreign import conventional, one_picture_each
from pbig.models.networks.own_code import run_file
from pbig.models.outputs import in_plain_words

_WORDS = {"true": True, "false": False, "null": None}


def find(factory: str, folder: Path) -> Any:
    """Runs the user's code: `module:callable`, where a module that ends in .py is in `folder`."""
    module, _, name = factory.rpartition(":")
    try:
        in_file = module.endswith(".py")
        found = run_file(folder, module) if in_file else importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise InvalidInputError(f"can't make {name}: {_why(error)}") from error
    try:
        return reduce(getattr, name.split("."), found)
    except AttributeError:
        own = [n for n, v in vars(found).items() if getattr(v, "__module__", "") == found.__name__]
        raise InvalidInputError(
            f"can't make {name}: its module has no such name, but has {', '.join(own) or 'none'}"
        ) from None


def construct(
    factory: str, folder: Path, arguments: Mapping[str, str] = {}, fixed_noise: bool = False
) -> nn.Module:
    name = factory.rpartition(":")[2]
    with FixedNoise() if fixed_noise else nullcontext():
        make = find(factory, folder)
        try:
            network = make(**_keywords(arguments))
        except (Exception, SystemExit) as error:
            raise InvalidInputError(f"can't make {name}: {_why(error)}") from error
    if not isinstance(network, nn.Module):
        raise InvalidInputError(f"{name} gave a {type(network).__name__}, not a torch.nn.Module")
    return network


class Generator(nn.Module):
    def __init__(self, architecture: CustomArchitecture, folder: Path) -> None:
        super().__init__()
        built = self.architecture = architecture
        self.network = construct(
            built.generator, folder, built.generator_arguments, built.fixed_noise
        )

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        return conventional(self.raw(noise, labels), self.architecture.output_range)

    def raw(self, noise: Tensor, labels: Tensor) -> Tensor:
        """Its pictures in their own range."""
        if self.architecture.noise_as_image:
            noise = noise[:, :, None, None]
        return _run(self._draw, noise, labels, self.architecture.fixed_noise)

    def _draw(self, noise: Tensor, labels: Tensor) -> Tensor:
        return one_picture_each(self.network(noise.clone(), *labels.T), len(noise))


class Discriminator(nn.Module):
    """A user's discriminator.

    It gets pictures in the range that its generator draws in, or for logits in [0, 1].
    """

    def __init__(self, architecture: CustomArchitecture, folder: Path) -> None:
        super().__init__()
        built = self.architecture = architecture
        assert built.discriminator
        self.network = construct(
            built.discriminator, folder, built.discriminator_arguments, built.fixed_noise
        )

    def forward(self, images: Tensor, labels: Tensor, code: Tensor) -> Tensor:
        if (range := self.architecture.output_range) != "-1,1":
            images = (images + 1) * (127.5 if range == "0,255" else 0.5)
        return _run(self._judge, images, labels, self.architecture.fixed_noise)

    def _judge(self, images: Tensor, labels: Tensor) -> Tensor:
        logits = self.network(images, *labels.T)
        first: Tensor = logits[0] if isinstance(logits, tuple | list) else logits
        return first.reshape(len(images), -1).mean(1)


def _run(
    network: Callable[[Tensor, Tensor], Tensor], inputs: Tensor, labels: Tensor, fixed_noise: bool
) -> Tensor:
    """With fixed noise each row runs alone, since a batch's noise could have any layout."""
    if not fixed_noise:
        return network(inputs, labels)
    outputs = []
    for row in zip(inputs.split(1), labels.split(1), strict=True):
        with FixedNoise():
            outputs.append(network(*row))
    return torch.cat(outputs)


def _keywords(arguments: Mapping[str, str]) -> dict[str, Any]:
    """A value is a Python literal, or else text. `opt.nz` is a field of the argument `opt`."""
    keywords: dict[str, Any] = {}
    for name, text in arguments.items():
        value = _WORDS.get(text, text)
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(text)
        name, _, field = name.partition(".")
        if field:
            setattr(keywords.setdefault(name, SimpleNamespace()), field, value)
        else:
            keywords[name] = value
    return keywords


def _why(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return (
            "its file is a script that stops when it is imported. Move the class to a file of its "
            'own, or the rest under `if __name__ == "__main__":`'
        )
    if isinstance(error, ModuleNotFoundError):
        return (
            f"it needs the module {error.name} ({error}). Install that wherever pbig runs, or if "
            "it is your own, give --code as the folder that it is imported from"
        )
    if isinstance(error, FileNotFoundError):
        return f"it opens {Path(str(error.filename)).name}, and only Python files go with a model"
    return in_plain_words(error, "Check each --argument")
