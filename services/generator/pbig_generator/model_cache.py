"""The models that are loaded, within a memory budget. The one used longest ago makes room."""

import asyncio
from collections import OrderedDict

import torch
from prometheus_client import Counter, Gauge

from pbig.models.catalog import Catalog
from pbig.models.folder_model import FolderModel
from pbig.runtime.compute import torch_executor
from pbig_generator.settings import GeneratorSettings

_BYTES = Gauge("pbig_models_bytes", "The weights of the models that are loaded")
_LOADS = Counter("pbig_model_loads", "Times that a model was read from its folder")


class ModelCache:
    def __init__(self, catalog: Catalog, settings: GeneratorSettings, device: torch.device) -> None:
        self._catalog, self._device = catalog, device
        self._most, self._budget = settings.max_loaded_models, settings.model_megabytes << 20
        self._models: OrderedDict[str, FolderModel] = OrderedDict()
        self._loading: dict[str, asyncio.Task[FolderModel]] = {}
        # Apart from the batches, so that people on other models don't wait for a load.
        self._loader = torch_executor(1, settings.torch_threads)

    @property
    def nbytes(self) -> int:
        return sum(model.nbytes for model in self._models.values())

    def has_room(self, nbytes: int) -> bool:
        return len(self._models) < self._most and self.nbytes + nbytes <= self._budget

    async def get(self, version: str) -> FolderModel:
        """A model that is larger than the whole budget is loaded all the same, alone."""
        if version in self._models:
            self._models.move_to_end(version)
            return self._models[version]
        if version not in self._loading:
            self._loading[version] = asyncio.create_task(self._load(version))
        return await asyncio.shield(self._loading[version])

    async def _load(self, version: str) -> FolderModel:
        try:
            model = await asyncio.get_running_loop().run_in_executor(
                self._loader, lambda: FolderModel(self._catalog.version(version), self._device)
            )
        finally:
            del self._loading[version]
        while self._models and not self.has_room(model.nbytes):
            self._models.popitem(last=False)
        self._models[version] = model
        _LOADS.inc()
        _BYTES.set(self.nbytes)
        return model
