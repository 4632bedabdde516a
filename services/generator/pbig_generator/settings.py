"""The generator service's settings."""

from pydantic import Field, PositiveInt

from pbig.rpc.codec import MAX_LATENTS
from pbig.runtime.settings import Port, ServerSettings


class GeneratorSettings(ServerSettings):
    port: Port = 7245
    metrics_port: Port = 7255
    torch_threads: PositiveInt = 1
    max_batch: PositiveInt = 16
    max_backlog: int = Field(1024, ge=MAX_LATENTS)
    max_loaded_models: PositiveInt = 8
