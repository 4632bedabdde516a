"""Settings that every process shares. Each field is also a `PBIG_*` environment variable."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from pbig.errors import InvalidInputError, message_of

Port = Annotated[int, Field(ge=1, le=65535)]
Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
_Level = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PBIG_", env_ignore_empty=True)

    home: Annotated[Path, AfterValidator(Path.expanduser)] = user_data_path("pbig")
    # A folder or an fsspec URL, which may hold a password. By default it is inside `home`.
    artifacts: SecretStr | None = None
    disk_cache_megabytes: int = Field(8192, ge=0)  # For copies of remote artifacts, in `home`.


class ProcessSettings(Settings):
    host: str = "127.0.0.1"
    metrics_port: Port
    metrics_host: str | None = None  # By default, `host`.
    log_level: _Level = "info"


class ServerSettings(ProcessSettings):
    port: Port
    grace_seconds: float = Field(10, ge=0)

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


_S = TypeVar("_S", bound=Settings)


def load_settings(kind: type[_S], **flags: Any) -> _S:
    """Reads the environment. Flags that aren't None win over it."""
    try:
        return kind(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        problems = [
            "".join(f"PBIG_{name}: ".upper() for name in problem["loc"][:1]) + message_of(problem)
            for problem in error.errors()
        ]
        raise InvalidInputError("; ".join(problems)) from None
