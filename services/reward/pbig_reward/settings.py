"""The reward service's settings."""

from pydantic import PositiveFloat, PositiveInt

from pbig.rpc.server import RpcSettings
from pbig.runtime.settings import Device, Port


class RewardSettings(RpcSettings):
    port: Port = 7246
    metrics_port: Port = 7256
    generator_target: str = "127.0.0.1:7245"
    device: Device = "cpu"  # A step is many small operations, which a GPU is slow to launch.
    torch_threads: PositiveInt = 1
    step_workers: PositiveInt = 2
    max_backlog: PositiveInt = 256
    cache_megabytes: PositiveInt = 512
    cache_seconds: PositiveFloat = 900
