"""How a pipeline is sampled, as `model.json` records it. It needs no torch."""

from typing import Literal

from pydantic import Field, PositiveInt

from pbig.schema import Spec


class DiffusersArchitecture(Spec):
    """A latent is `frequencies` values, then `seeds` values, then any prompt: see noise.py."""

    kind: Literal["diffusers"] = "diffusers"
    steps: int = Field(ge=1, le=1000)
    # Without these two, the pipeline's own defaults apply.
    guidance: float | None = Field(None, ge=0, allow_inf_nan=False)
    size: int | None = Field(None, ge=8, le=8192)
    frequencies: PositiveInt = 192
    seeds: PositiveInt = 64
    runs_code: bool = False  # Whether the pipeline brings Python files of its own.
