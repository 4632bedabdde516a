"""A typed client of the HTTP API, for a team's backend. It needs only httpx and pydantic."""

import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, Self

import httpx
from pydantic import BaseModel

Choice = int | Literal["equal", "neither", "unsure"]
Status = Literal["active", "finished"]

_SECONDS = 20  # After which a request is sent again.
_MOST_SECONDS = 900  # For a request that the server is working on.


class ApiError(Exception):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"{detail} (HTTP {status})")
        self.status, self.detail = status, detail


class Image(BaseModel):
    image: str  # A URL, for `Client.image` or an <img>.


class Part(BaseModel):
    name: str
    boxes: list[tuple[float, float, float, float]]  # x0, y0, x1 and y1, in shares of the side.


class Query(BaseModel):
    id: str
    images: list[str]
    part: Part | None = None  # None asks about the whole picture.


class Progress(BaseModel):
    value: float
    state: Literal["searching", "settled", "stuck"]


class View(BaseModel):
    id: str
    revision: int
    status: Status
    answers: int
    prompt: str | None = None
    parts: list[Part] = []
    query: Query | None
    estimate: Image
    progress: Progress | None
    result: Image | None


class Summary(BaseModel):
    id: str
    model: str
    status: Status
    answers: int
    created_at: datetime
    image: str


class Client:
    """A client that retries after a 503, a 429 or a lost connection, for `patience` seconds.

    Time that a live server spends on a slow picture doesn't count against that.
    """

    def __init__(self, url: str, key: str | None = None, patience: float = 30) -> None:
        self._http, self._key, self._patience = (
            httpx.Client(base_url=url, timeout=_SECONDS),
            key,
            patience,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def start(
        self,
        model: str,
        *,
        user_id: str | None = None,
        return_url: str | None = None,
        choices: int = 2,
        condition: Mapping[str, str] | None = None,
        parts: bool = False,
    ) -> "Session":
        body = {
            "model": model,
            "user_id": user_id,
            "return_url": return_url,
            "choices": choices,
            "condition": dict(condition or {}),
            "parts": parts,
        }
        # A large model may have to be loaded, and a repeat would start a second session.
        timeout = httpx.Timeout(_SECONDS, read=_MOST_SECONDS)
        started = self.request("POST", "/v1/sessions", self._key, json=body, timeout=timeout).json()
        return Session(self, View(**started), started["token"], started["link"])

    def sessions(self, user_id: str) -> Iterator[Summary]:
        query = {"user_id": user_id}
        while page := self.request("GET", "/v1/sessions", self._key, params=query).json()[
            "sessions"
        ]:
            yield from map(Summary.model_validate, page)
            query["after"] = page[-1]["id"]

    def erase(self, user_id: str) -> int:
        """Erases all of a user's sessions, and returns how many there were."""
        reply = self.request("DELETE", "/v1/sessions", self._key, params={"user_id": user_id})
        return int(reply.json()["erased"])

    def image(self, url: str, size: Literal[128, 256, 512, 1024] | None = None) -> bytes:
        """A PNG file's bytes. With `size`, a large picture is reduced to that, as a JPEG."""
        if size is not None:
            url = str(httpx.URL(url).copy_add_param("size", size))
        return self.request("GET", url, None).content

    def request(self, method: str, path: str, token: str | None, **options: Any) -> httpx.Response:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        deadline, latest = time.monotonic() + self._patience, time.monotonic() + _MOST_SECONDS
        while True:
            try:
                reply = self._http.request(method, path, headers=headers, **options)
            except httpx.TransportError as error:
                working = isinstance(error, httpx.ReadTimeout) and time.monotonic() < latest
                if working and self._is_ready():
                    deadline = time.monotonic() + self._patience
                    continue
                if time.monotonic() + 1 > deadline:
                    raise
                time.sleep(1)
                continue
            if reply.is_success:
                return reply
            wait = float(reply.headers.get("Retry-After", 1))
            if reply.status_code not in (429, 502, 503, 504) or time.monotonic() + wait > deadline:
                is_problem = reply.headers.get("content-type") == "application/problem+json"
                detail = reply.json()["detail"] if is_problem else reply.reason_phrase
                raise ApiError(reply.status_code, detail)
            time.sleep(wait)

    def _is_ready(self) -> bool:
        try:
            return self._http.get("/readyz", timeout=5).is_success
        except httpx.TransportError:
            return False


class Session:
    """Send the person to `link`, or answer for them here. `view` is the latest that was seen."""

    def __init__(self, client: Client, view: View, token: str, link: str) -> None:
        self._client, self.view, self.token, self.link = client, view, token, link

    def refresh(self) -> View:
        return self._send("GET", "")

    def answer(self, choice: Choice, *, part: str | None = None) -> View:
        """`part` names the part that the choice is about, whatever the query asked."""
        if self.view.query is None:
            raise ApiError(409, "this session is finished")
        body = {"query_id": self.view.query.id, "choice": choice, "part": part}
        return self._send("POST", "/answers", body)

    def undo(self) -> View:
        return self._send("POST", "/undo", {"revision": self.view.revision})

    def finish(self) -> View:
        return self._send("POST", "/finish", {"revision": self.view.revision})

    def _send(self, method: str, action: str, body: object = None) -> View:
        path = f"/v1/sessions/{self.view.id}{action}"
        self.view = View(**self._client.request(method, path, self.token, json=body).json())
        return self.view
