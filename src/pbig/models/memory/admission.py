"""Refuses a model that the generators have no room for, before it is offered."""

from collections.abc import Callable

import torch

from pbig.errors import InvalidInputError
from pbig.models.folder import ModelFolder
from pbig.models.memory.footprint import Footprint
from pbig.models.memory.measuring import measure
from pbig.models.memory.plan import Limits, MemorySettings, TooLargeError, plan_for
from pbig.runtime.compute import CPU, best_device
from pbig.runtime.memory import private_bytes
from pbig.runtime.settings import load_settings


def trial_grounds(folder: ModelFolder) -> tuple[torch.device, int]:
    """Where this process would try a model out, and the main memory that it has left for that."""
    limits = Limits.here(settings := load_settings(MemorySettings))
    device = best_device(settings.device) if limits.device_for(folder) == "cuda" else CPU
    return device, limits.main - limits.replies - private_bytes()


def require_fit(folder: ModelFolder, measured: Callable[[str], Footprint | None]) -> str:
    """Says what the generators would leave out. `measured` has the footprint for a device type."""
    limits = Limits.serving()
    footprint = measured(limits.device_for(folder)) or measured("cpu") or measured("cuda")
    try:
        footprint = footprint or measure(folder, *trial_grounds(folder))
    except TooLargeError:
        raise
    except InvalidInputError:  # Its code may be installed only where it is served.
        return ""
    return plan_for(folder, footprint, limits).note
