"""The generator service's settings."""

from pydantic import Field, PositiveInt

from pbig.rpc.codec import MAX_LATENTS
from pbig.rpc.server import RpcSettings
from pbig.runtime.settings import Device, Port


class GeneratorSettings(RpcSettings):
    port: Port = 7245
    metrics_port: Port = 7255
    device: Device = "auto"
    torch_threads: PositiveInt = 1
    max_batch: PositiveInt | None = None  # By default 16 on a CPU, and 64 on a GPU.
    max_backlog: int = Field(1024, ge=MAX_LATENTS)
    max_loaded_models: PositiveInt = 8
    model_megabytes: PositiveInt = 1024  # For the weights of all of them together.
