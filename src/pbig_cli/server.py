"""Calls to a running orchestrator, as its operator."""

from typing import Annotated, Any

import httpx
import typer
from pydantic import SecretStr

from pbig.errors import PbigError, UnavailableError
from pbig.runtime.settings import Settings, load_settings

UrlOption = Annotated[
    str | None,
    typer.Option(help="The orchestrator.  [default: PBIG_URL, or http://127.0.0.1:7244]"),
]


class _ClientSettings(Settings):
    url: str = "http://127.0.0.1:7244"
    admin_key: SecretStr | None = None


class Server:
    def __init__(self, url: str | None) -> None:
        settings = load_settings(_ClientSettings, url=url)
        key, self._url = settings.admin_key, settings.url
        self._http = httpx.Client(
            base_url=settings.url,
            headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            timeout=30,
            mounts={"all://127.0.0.1": None, "all://localhost": None},  # Never through a proxy.
        )

    def call(self, method: str, path: str, body: object = None) -> Any:
        try:
            reply = self._http.request(method, path, json=body)
        except httpx.TransportError as error:
            raise UnavailableError(
                f"can't reach pbig at {self._url} ({error}). Run `pbig up`, or give --url"
            ) from error
        if reply.is_success:
            return reply.json() if reply.content else None
        is_problem = reply.headers.get("content-type") == "application/problem+json"
        cause = reply.json()["detail"] if is_problem else f"HTTP {reply.status_code}"
        raise (UnavailableError if reply.status_code > 500 else PbigError)(cause)
