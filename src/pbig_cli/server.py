"""Calls to a running orchestrator, as its operator."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlsplit

import httpx
import typer
from pydantic import SecretStr

from pbig.errors import InvalidInputError, NotFoundError, PbigError, UnavailableError
from pbig.runtime.admin_key import read_admin_key
from pbig.runtime.files import replacing
from pbig.runtime.network import is_loopback
from pbig.runtime.settings import Settings, load_settings

UrlOption = Annotated[
    str | None,
    typer.Option(help="The orchestrator.  [default: PBIG_URL, or http://127.0.0.1:7244]"),
]


def study_path(id: str) -> str:
    return f"/v1/studies/{quote(id, safe='')}"


class _ClientSettings(Settings):
    url: str = "http://127.0.0.1:7244"
    admin_key: SecretStr | None = None


class Server:
    def __init__(self, url: str | None) -> None:
        settings = load_settings(_ClientSettings, url=url)
        self._url, key = settings.url, settings.admin_key and settings.admin_key.get_secret_value()
        if not key and is_loopback(urlsplit(self._url).hostname or ""):
            key = read_admin_key(settings.home)  # It never leaves this machine.
        self._http = httpx.Client(
            base_url=settings.url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=30,
            mounts={"all://127.0.0.1": None, "all://localhost": None},  # Never through a proxy.
        )

    def call(self, method: str, path: str, body: object = None, file: bytes | None = None) -> Any:
        with self._replying(method, path, json=body, content=file) as reply:
            return reply.json() if reply.read() else None

    def download(self, path: str, destination: Path) -> None:
        """A download that is cut short leaves no file."""
        with self._replying("GET", path, timeout=600) as reply, replacing(destination) as file:
            try:
                file.writelines(reply.iter_bytes())
            except httpx.TransportError as error:
                request = reply.headers.get("x-request-id")
                raise UnavailableError(
                    f"{destination.name} was cut short. pbig's log has the cause, as {request}"
                ) from error

    def absolute(self, link: str) -> str:
        return f"{self._url.rstrip('/')}{link}" if link.startswith("/") else link

    @contextmanager
    def _replying(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as reply:
                if reply.is_success:
                    yield reply
                    return
                reply.read()
        except httpx.TransportError as error:
            raise UnavailableError(
                f"can't reach pbig at {self._url} ({error}). Run `pbig up`, or give --url"
            ) from error
        is_problem = reply.headers.get("content-type") == "application/problem+json"
        cause = reply.json()["detail"] if is_problem else f"HTTP {reply.status_code}"
        if reply.status_code == 401:
            cause += ". Set PBIG_ADMIN_KEY, or the PBIG_HOME that `pbig up` runs with"
        if reply.status_code > 500:
            raise UnavailableError(cause)
        raise {404: NotFoundError, 422: InvalidInputError}.get(reply.status_code, PbigError)(cause)
