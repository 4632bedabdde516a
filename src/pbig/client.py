"""A typed client of the HTTP API, for a team's backend. It needs only httpx and pydantic.

To verify a webhook it also needs standardwebhooks.
"""

import base64
import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from email.message import Message
from typing import Any, Literal, Self

import httpx
from pydantic import BaseModel

Choice = int | Literal["equal", "neither", "unsure"]
Status = Literal["active", "finished"]
Size = Literal[128, 256, 512, 1024]

_SECONDS = 20  # After which a request is sent again.
_MOST_SECONDS = 900  # For a request that the server is working on.


class ApiError(Exception):
    def __init__(self, status: int, detail: str, reason: str | None = None) -> None:
        super().__init__(f"{detail} (HTTP {status})")
        self.status, self.detail, self.reason = status, detail, reason


class WebhookError(ValueError):
    """A request isn't a notice that pbig signed with this secret in the last five minutes."""


class Image(BaseModel):
    image: str  # A URL, for `Client.image` or an <img>.


class Estimate(Image):
    answers: int  # How many it rests on.


class Part(BaseModel):
    name: str
    boxes: list[tuple[float, float, float, float]]  # x0, y0, x1 and y1, in shares of the side.


class Attribute(BaseModel):
    name: str
    values: list[str]


class Query(BaseModel):
    id: str
    images: list[str]
    part: Part | None = None  # None asks about the whole picture.
    attribute: Attribute | None = None  # Asked about in words, with an image for each value.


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
    estimate: Estimate
    progress: Progress | None
    result: Image | None
    language: str | None = None


class Summary(BaseModel):
    id: str
    model: str
    status: Status
    answers: int
    created_at: datetime
    image: str  # The result, or until the finish the estimate.
    user_id: str | None = None


class Export(BaseModel):
    id: str
    model: str
    model_version: str
    answers: int
    latent: list[float]  # The result's, or until the finish the estimate's.
    events: list[dict[str, Any]]  # The whole history, undone answers included.


class Notice(BaseModel):
    """What a webhook is sent."""

    id: str  # The same each time that one notice is sent.
    type: str  # "session.finished"
    timestamp: datetime
    data: Summary


def verify_webhook(secret: str, body: bytes, headers: Mapping[str, str] | Message) -> Notice:
    """Reads a request to your webhook from its body as it came, or raises `WebhookError`."""
    from standardwebhooks import Webhook, WebhookVerificationError

    named, webhook = {name.lower(): value for name, value in headers.items()}, Webhook(secret)
    try:
        return Notice(**webhook.verify(body, named), id=named["webhook-id"])
    except (WebhookVerificationError, ValueError) as error:
        raise WebhookError(str(error)) from None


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
        interview: bool = False,
        language: str | None = None,
    ) -> "Session":
        body = {
            "model": model,
            "user_id": user_id,
            "return_url": return_url,
            "choices": choices,
            "condition": dict(condition or {}),
            "parts": parts,
            "interview": interview,
            "language": language,
        }
        # A large model may have to be loaded, and a repeat would start a second session.
        timeout = httpx.Timeout(_SECONDS, read=_MOST_SECONDS)
        started = self.request("POST", "/v1/sessions", self._key, json=body, timeout=timeout).json()
        return Session(self, View(**started), started["token"], started["link"])

    def sessions(self, user_id: str) -> Iterator[Summary]:
        return self._list({"user_id": user_id})

    def all_sessions(self) -> Iterator[Summary]:
        """All of the app's sessions, with or without a user's id."""
        return self._list({"all": "true"})

    def summary(self, id: str) -> Summary:
        """Whose one of the app's sessions is, and what has come of it."""
        return Summary(**self._about("GET", id, "/summary"))

    def view(self, id: str) -> View:
        return View(**self._about("GET", id))

    def result(self, id: str, size: Size | None = None) -> bytes:
        """The picture that the person kept, as `image` gives it. ApiError if they aren't done."""
        if (result := self.view(id).result) is None:
            raise ApiError(409, "this session isn't finished")
        return self.image(result.image, size)

    def latent(self, id: str) -> list[float]:
        """The result's latent, or until the finish the estimate's."""
        return self.export(id).latent

    def export(self, id: str) -> Export:
        return Export(**self._about("GET", id, "/export"))

    def estimates(self, id: str) -> list[Estimate]:
        """The estimate after each number of answers, from 0."""
        return [Estimate(**one) for one in self._about("GET", id, "/estimates")["estimates"]]

    def link(self, id: str) -> str:
        """A new link to one of the app's sessions. Earlier ones go on working."""
        return str(self._about("POST", id, "/links")["link"])

    def resume(self, id: str) -> "Session":
        """One of the app's sessions with a new token, to answer for the person here."""
        made = self._about("POST", id, "/links")
        view = View(**self.request("GET", _path(id), made["token"]).json())
        return Session(self, view, made["token"], made["link"])

    def erase_session(self, id: str) -> None:
        """Erases one of the app's sessions. One that is erased already is no error."""
        try:
            self.request("DELETE", _path(id), self._key)
        except ApiError as error:
            if error.reason != "deleted":
                raise

    def erase(self, user_id: str) -> int:
        """Erases all of a user's sessions, and returns how many there were."""
        reply = self.request("DELETE", "/v1/sessions", self._key, params={"user_id": user_id})
        return int(reply.json()["erased"])

    def image(self, url: str, size: Size | None = None) -> bytes:
        """A PNG file's bytes. With `size`, a large picture is reduced to that, as a JPEG."""
        if size is not None:
            url = str(httpx.URL(url).copy_add_param("size", size))
        return self.request("GET", url, None).content

    def absolute(self, url: str) -> str:
        """A link or an image's URL for a browser. pbig gives relative ones without a public URL."""
        return f"{str(self._http.base_url).rstrip('/')}{url}" if url.startswith("/") else url

    def branding(self) -> dict[str, Any]:
        """The app's name, colours and wording, and its `logo` as a PNG file's bytes or None."""
        stored: dict[str, Any] = self.request("GET", "/v1/branding", self._key).json()
        return stored | {"logo": stored["logo"] and base64.b64decode(stored["logo"])}

    def set_branding(self, *, logo: bytes | None = None, **fields: Any) -> None:
        """Replaces all of the app's branding. With no arguments, the pages are pbig's again."""
        body = fields | {"logo": logo and base64.b64encode(logo).decode()}
        self.request("PUT", "/v1/branding", self._key, json=body)

    def wording(self, language: str = "en") -> dict[str, str]:
        """The keys that `wording` can replace, each with pbig's own text."""
        reply = self.request("GET", "/v1/wording", self._key, params={"language": language})
        return dict(reply.json())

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
                problem = reply.json() if is_problem else {"detail": reply.reason_phrase}
                raise ApiError(reply.status_code, problem["detail"], problem.get("reason"))
            time.sleep(wait)

    def _list(self, query: dict[str, str]) -> Iterator[Summary]:
        while page := self.request("GET", "/v1/sessions", self._key, params=query).json()[
            "sessions"
        ]:
            yield from map(Summary.model_validate, page)
            query["after"] = page[-1]["id"]

    def _about(self, method: str, id: str, action: str = "") -> Any:
        return self.request(method, _path(id) + action, self._key).json()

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
        path = _path(self.view.id) + action
        self.view = View(**self._client.request(method, path, self.token, json=body).json())
        return self.view


def _path(id: str) -> str:
    """An id may have come from a browser, so it must not lead to another path."""
    if not (id.isascii() and id.isalnum()):
        raise ApiError(404, f"unknown session {id[:64]!r}")
    return f"/v1/sessions/{id}"
