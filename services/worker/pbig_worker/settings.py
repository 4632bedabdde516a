"""The worker's settings."""

from pydantic import Field

from pbig.jobs.broker import BrokerSettings
from pbig.models.settings import PretrainedSettings
from pbig.runtime.settings import Device, Port, ProcessSettings


class WorkerSettings(ProcessSettings, BrokerSettings, PretrainedSettings):
    metrics_port: Port = 7257
    device: Device = "auto"
    niceness: int = Field(0, ge=0, le=19)
    # How long after a worker's death its job is given to another.
    lease_seconds: float = Field(30, ge=1)
