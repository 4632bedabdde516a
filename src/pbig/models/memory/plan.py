"""Whether a model fits a generator's memory, and in what batches."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveInt

from pbig.errors import InvalidInputError
from pbig.models.folder import ModelFolder
from pbig.models.memory.footprint import BATCH_BYTES, Batches, Footprint, batch_within, is_opaque
from pbig.models.networks.quantized.kernels import largest_weight
from pbig.runtime.compute import best_device
from pbig.runtime.memory import GIB, MIB, amount, memory_limit
from pbig.runtime.settings import Device, Settings, load_settings

Bytes = NDArray[np.int64]  # In main memory, and on the GPU.
Output = Literal["pixels", "previews", "scores", "gradients"]

PROCESS = 512 * MIB  # Python, torch and gRPC.
_CUDA_CONTEXT = GIB
_GROWTH = 256 * MIB  # Libraries and caches that a process gains as it serves.
_DIFFUSERS = 128 * MIB  # Those that only a pipeline brings.
# On a measured peak, for kernels' scratch space and the allocator's gaps. On an H100, the graphs of
# a StyleGAN2 at 1024 px needed 1.5.
_MARGINS = {"cpu": 1.25, "cuda": 1.6}
# What a projection takes while it learns from a model's samples, and holds while it draws.
_MATCHING, _SAMPLES = 224 * MIB, 48 * MIB
_MOST_DESCENTS = 3
_QUANTIZABLE = ("modulated", "dcgan")
_INTEGERS_COST = 3  # Times the weights: a runtime holds several copies while it packs them.
_PREVIEW_COST = 2  # A map is held as floats and as bytes, so a preview takes up to two pictures.


class MemorySettings(Settings):
    device: Device = "auto"
    # What one generator has. By default, what this process has.
    generator_megabytes: PositiveInt | None = None
    gpu_megabytes: PositiveInt | None = None


class TooLargeError(InvalidInputError):
    """A model needs more memory than there is."""


def placed(nbytes: float, device: str = "cpu") -> Bytes:
    return np.array([0, nbytes] if device == "cuda" else [nbytes, 0], np.int64)


@dataclass(frozen=True)
class Limits:
    """A generator's memory, in bytes."""

    main: int
    gpu: int = 0

    @classmethod
    def here(cls, settings: MemorySettings) -> Self:
        """This process's own limits, which the settings can only lower."""
        main, gpu = memory_limit(), 0
        if (device := best_device(settings.device)).type == "cuda":
            gpu = torch.cuda.get_device_properties(device).total_memory
        return cls(
            min(main, MIB * (settings.generator_megabytes or main)),
            min(gpu, MIB * (settings.gpu_megabytes or gpu)),
        )

    @classmethod
    def serving(cls) -> Self:
        """The generators' limits, for a process that may run on another machine."""
        settings = load_settings(MemorySettings)
        main = MIB * (settings.generator_megabytes or 0) or memory_limit()
        return cls(main, MIB * (settings.gpu_megabytes or 0) or cls.here(settings).gpu)

    @property
    def replies(self) -> int:
        """For pictures that are drawn, and not yet sent."""
        return min(self.main // 8, 2 * GIB)

    @property
    def capacity(self) -> Bytes:
        """For models and their work."""
        gpu = max(self.gpu - _CUDA_CONTEXT, 0)
        return placed(self.main - PROCESS - self.replies) + placed(gpu, "cuda")

    @property
    def headroom(self) -> Bytes:
        """The part of the capacity that is kept for small models, so that they never wait."""
        return np.array([self.main, self.gpu], np.int64) // 24

    @property
    def room(self) -> Bytes:
        """The most that one model may take, so that it still fits once the process has grown."""
        growth = min(max(self.main - GIB, 0) // 2, _GROWTH)  # Small limits hold only small models.
        return self.capacity - self.headroom - placed(growth)

    def device_for(self, folder: ModelFolder) -> str:
        """ONNX Runtime's usual build has only the CPU."""
        return "cuda" if self.gpu and folder.manifest.architecture.kind != "onnx" else "cpu"

    def require(self, need: Bytes, purpose: str) -> None:
        places = (("memory", self.main, "GENERATOR"), ("GPU memory", self.gpu, "GPU"))
        for wanted, room, (memory, limit, name) in zip(need, self.room, places, strict=True):
            if wanted > max(room, 0):
                raise TooLargeError(
                    f"it needs {amount(wanted)} of {memory} {purpose}, and a generator with "
                    f"{amount(limit)} has {amount(room)} for a model. If yours have more, set "
                    f"PBIG_{name}_MEGABYTES"
                )


@dataclass(frozen=True, eq=False)
class Plan:
    """How one model is served."""

    folder: ModelFolder
    footprint: Footprint
    device: str
    batches: Batches
    resident: Bytes  # For as long as it is loaded.
    note: str  # Why its discriminator is left out, if it is.
    previews: int  # How many are drawn in integers at once. 0 if none may be.

    @property
    def loading(self) -> Bytes:
        """What loading takes for a moment, beyond `resident`."""
        loading: Bytes = np.maximum(placed(self.footprint.loading) - self.resident, 0)
        return loading

    def working(self, output: Output, count: int) -> Bytes:
        """What a batch takes, beyond `resident`."""
        if output == "previews":
            return self._peak(self.footprint.picture, _PREVIEW_COST * count)
        if output != "pixels":
            return self._peak(self.footprint.gradient, min(count, self.batches.gradients))
        if self.folder.manifest.architecture.kind == "onnx":
            return placed(0)
        padded = 1 << (count - 1).bit_length() if self.device == "cuda" else count
        return self._peak(self.footprint.picture, min(padded, self.batches.pictures))

    @property
    def projecting(self) -> Bytes:
        descending = self._peak(self.footprint.descent, self.batches.descents)
        drawing = placed(_SAMPLES) + np.maximum(self.working("pixels", 8), descending)
        return drawing.clip(placed(_MATCHING))

    def _peak(self, each: int | None, count: int) -> Bytes:
        return placed(_MARGINS[self.device] * (each or 0) * count, self.device)


def plan_for(folder: ModelFolder, footprint: Footprint, limits: Limits) -> Plan:
    """Raises `TooLargeError` unless the model can be loaded, and draw one picture."""
    device, kind = limits.device_for(folder), folder.manifest.architecture.kind
    libraries, margin = placed(_DIFFUSERS * (kind == "diffusers")), _MARGINS[device]
    picture = int(margin * footprint.picture)
    # ONNX Runtime keeps the memory of its largest batch. So do CUDA graphs, beside what it takes to
    # record them.
    graphs = device == "cuda" and not is_opaque(folder)
    keeps, copies = graphs or kind == "onnx", 2 if graphs else 1
    resident = placed(footprint.weights, device)
    limits.require(libraries + placed(footprint.loading), "to load")
    limits.require(libraries + resident + placed(copies * picture, device), "to draw a picture")

    def spare() -> int:
        return int((limits.room - libraries - resident)[int(device == "cuda")])

    most = limits.gpu // 16 if device == "cuda" else BATCH_BYTES
    pictures = 1 if kind == "diffusers" else batch_within(min(most, spare() // 2), picture)
    resident = resident + placed(keeps * pictures * picture, device)
    gradient, note = int(margin * (footprint.gradient or 0)), ""
    if folder.has_discriminator:
        if gradient and footprint.discriminator + max(gradient, pictures * picture) <= spare():
            resident = resident + placed(footprint.discriminator, device)
        else:
            folder = replace(folder, without_discriminator=True)
            need = f"{amount(gradient)}, more" if gradient else "more"
            note = f"its discriminator is left out, since that needs {need} than a generator has"
    descent = int(margin * (footprint.descent or 0))
    previews = 0
    if device == "cpu" and kind in _QUANTIZABLE and largest_weight():
        work = max(pictures * picture, gradient * folder.has_discriminator, descent + _SAMPLES)
        integers = _INTEGERS_COST * footprint.weights
        if integers + work <= spare() and (previews := pictures // _PREVIEW_COST):
            resident = resident + placed(integers)
    descents = min(max(spare() - _SAMPLES, 0) // descent, _MOST_DESCENTS) if descent else 0
    gradients = batch_within(min(most, spare()), gradient or 1)
    batches = Batches(pictures, gradients, min(descents, batch_within(most, descent or 1)))
    return Plan(folder, footprint, device, batches, resident, note, previews)
