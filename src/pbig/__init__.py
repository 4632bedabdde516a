"""Finds the picture that a person has in mind, by asking which of a few images is closest.

    model = pbig.Model.load("faces")
    search = pbig.Search(model, choices=4)
    query = search.ask()
    search.tell(query, 2)
    search.estimate.image

Each name is imported when it is first used, so that `pbig.client` needs no NumPy or torch.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pbig.errors import PbigError
    from pbig.models.model import Model
    from pbig.search.results import Estimate, Query
    from pbig.search.search import Search

__all__ = ["Estimate", "Model", "PbigError", "Query", "Search"]
__version__: str

_MODULES = {
    "Estimate": "pbig.search.results",
    "Model": "pbig.models.model",
    "PbigError": "pbig.errors",
    "Query": "pbig.search.results",
    "Search": "pbig.search.search",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("pbig")
    if name not in _MODULES:
        raise AttributeError(f"module 'pbig' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
