"""The generator service's settings."""

from pydantic import Field, PositiveFloat, PositiveInt

from pbig.models.memory.plan import MemorySettings
from pbig.rpc.codec import MAX_LATENTS
from pbig.rpc.server import RpcSettings
from pbig.runtime.settings import Port


class GeneratorSettings(RpcSettings, MemorySettings):
    port: Port = 7245
    metrics_port: Port = 7255
    torch_threads: PositiveInt = 1
    max_batch: PositiveInt | None = None  # By default 16 on a CPU, and 64 on a GPU.
    max_backlog: int = Field(1024, ge=MAX_LATENTS)
    max_backlog_seconds: PositiveFloat = 600
    max_loaded_models: PositiveInt = 8
    # For the weights of all of them together. By default, whatever their work leaves free.
    model_megabytes: PositiveInt | None = None
