"""The reward service's settings."""

from pydantic import PositiveFloat, PositiveInt

from pbig.runtime.settings import Port, ServerSettings


class RewardSettings(ServerSettings):
    port: Port = 7246
    metrics_port: Port = 7256
    generator_target: str = "127.0.0.1:7245"
    torch_threads: PositiveInt = 1
    step_workers: PositiveInt = 2
    max_backlog: PositiveInt = 256
    cache_megabytes: PositiveInt = 512
    cache_seconds: PositiveFloat = 900
