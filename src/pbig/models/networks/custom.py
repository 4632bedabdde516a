"""A user's own networks, from an installed module or from a file in the model folder."""

import hashlib
import importlib
import sys
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import Tensor, nn

from pbig.errors import InvalidInputError
from pbig.models.manifest import OutputRange
from pbig.models.networks.foreign import conventional


def construct(factory: str, folder: Path) -> nn.Module:
    """Runs the user's code: `module:callable`, where a module that ends in .py is in `folder`."""
    module, _, name = factory.rpartition(":")
    try:
        found = (
            _run_file(folder / module)
            if module.endswith(".py")
            else importlib.import_module(module)
        )
        make: Any = reduce(getattr, name.split("."), found)
        network = make()
    except Exception as error:
        raise InvalidInputError(f"can't make {name} of {module}: {error!r}") from error
    if not isinstance(network, nn.Module):
        raise InvalidInputError(f"{factory} gave a {type(network).__name__}, not a torch.nn.Module")
    return network


def _run_file(path: Path) -> ModuleType:
    """Runs a file as a module.

    It is compiled by hand, since an import would write a cache into the model folder.
    """
    source = path.read_bytes()
    module = ModuleType(f"pbig_custom_{hashlib.sha256(source).hexdigest()[:16]}")
    sys.modules[module.__name__] = module
    exec(compile(source, path.name, "exec"), vars(module))
    return module


class Generator(nn.Module):
    def __init__(self, network: nn.Module, range: OutputRange) -> None:
        super().__init__()
        self.network, self._range = network, range

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        return conventional(self.raw(noise, labels), self._range)

    def raw(self, noise: Tensor, labels: Tensor) -> Any:
        return self.network(noise, *labels.T)


class Discriminator(nn.Module):
    """A user's discriminator.

    It gets pictures in the range that its generator draws in, or for logits in [0, 1].
    """

    def __init__(self, network: nn.Module, range: OutputRange) -> None:
        super().__init__()
        self.network, self._range = network, range

    def forward(self, images: Tensor, labels: Tensor, code: Tensor) -> Tensor:
        if self._range != "-1,1":
            images = (images + 1) * (127.5 if self._range == "0,255" else 0.5)
        logits: Tensor = self.network(images, *labels.T)
        return logits.reshape(len(images), -1).mean(1)
