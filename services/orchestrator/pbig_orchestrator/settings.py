"""The orchestrator's settings."""

from typing import Self

from pydantic import Field, SecretStr, model_validator

from pbig.jobs.broker import BrokerSettings
from pbig.runtime.network import is_loopback
from pbig.runtime.settings import Port, ServerSettings


class OrchestratorSettings(ServerSettings, BrokerSettings):
    port: Port = 7244
    metrics_port: Port = 7254
    generator_target: str = "127.0.0.1:7245"
    reward_target: str = "127.0.0.1:7246"
    admin_key: SecretStr | None = Field(None, min_length=16)
    # Whether this machine's user needs no key. It is so whenever there is no admin key.
    local: bool = False
    reconcile_seconds: float = Field(2, gt=0)

    @model_validator(mode="after")
    def _guard_the_network(self) -> Self:
        if self.admin_key is None:
            if not is_loopback(self.host):
                raise ValueError(f"set PBIG_ADMIN_KEY to listen on {self.host}, beyond loopback")
            self.local = True
        return self
