"""Errors as RFC 9457 problem documents."""

import json
import re
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from itertools import islice
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from pbig.errors import (
    ConflictError,
    FaultError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    PbigError,
    UnavailableError,
    explain,
    message_of,
)
from pbig.runtime.logs import log_failure
from pbig.studies.endings import Ending
from pbig_orchestrator.api.views import View, view
from pbig_orchestrator.errors import BusyError, TooManyError, UnauthorizedError
from pbig_orchestrator.sessions.service import SessionConflictError

STARTED = "pbig.started"  # In a request's scope: its `time.monotonic()`.
_MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    UnauthorizedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    InvalidInputError: 422,
    UnavailableError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_LONGEST, _MOST_FAULTS = 1000, 100
_BLAME = re.compile(r"([a-z_]+(?:\.[^:]+)?): (.+)")


class Fault(BaseModel):
    field: str | None = Field(description="Its path, as in `arms.0.name`, if one is to blame")
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    reason: str | None = Field(None, description="A fixed word for the cause, where it has one")
    errors: list[Fault] | None = Field(None, description="With a 422, each fault by itself")
    view: View | None = Field(None, description="With a 409, the session as it now is")
    ending: Ending | None = Field(None, description="For a newcomer whom a study turns away")


def problem(
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    reason: str | None = None,
    faults: Iterable[Fault] | None = None,
    **more: BaseModel,
) -> Response:
    """A 422 with no `faults` has one for each line of its `detail`."""
    body: dict[str, Any] = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail[:_LONGEST],
    }
    body |= {"reason": reason} if reason else {}
    if status == 422:
        faults = faults or (_fault("", line) for line in detail.splitlines())
        body["errors"] = [fault.model_dump() for fault in islice(faults, _MOST_FAULTS)]
    body |= {name: value.model_dump(mode="json") for name, value in more.items()}
    return Response(json.dumps(body), status, headers or _HEADERS.get(status), _MEDIA_TYPE)


def _fault(field: str, message: str) -> Fault:
    """A message that isn't tied to a field may begin with one, and a colon."""
    if not field and (blame := _BLAME.fullmatch(message)):
        field, message = blame.groups()
    return Fault.model_construct(field=field[:_LONGEST] or None, message=message[:_LONGEST])


def report_problems(app: FastAPI) -> None:
    @app.exception_handler(PbigError)
    async def ours(request: Request, error: PbigError) -> Response:
        # A client takes these for final, so none may rest on what a replaced primary lacked.
        if isinstance(error, UnauthorizedError | ForbiddenError | NotFoundError | ConflictError):
            try:
                await app.state.backends.store.require_fresh(request.scope[STARTED])
            except UnavailableError as outage:
                error = outage
        if isinstance(error, BusyError):
            status = 429 if isinstance(error, TooManyError) else 503
            return problem(status, str(error), headers={"Retry-After": str(error.seconds)})
        # Whoever probes reads the cause in the reply, and every start is unready for a while.
        if isinstance(error, FaultError | UnavailableError) and request.scope["path"] != "/readyz":
            log_failure("a request failed", error)
        if isinstance(error, SessionConflictError):
            now = view(error.session, app.state.backends.links)
            return problem(409, str(error), reason=error.reason, view=now)
        statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return problem(next(statuses, 500), str(error), reason=error.reason)

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        detail = {
            400: "the body isn't valid JSON",
            404: f"there is nothing at {request.url.path}",
            405: f"{request.method} isn't allowed at {request.url.path}",
        }.get(error.status_code, error.detail)
        return problem(error.status_code, detail, headers=error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            cause = f"{first['ctx']['error']} at character {first['loc'][-1]}"
            return problem(400, f"the body isn't valid JSON: {cause}")
        if isinstance(error.body, bytes):
            return problem(415, "send the body with Content-Type: application/json")
        # A place begins with the part of the request, such as "body" or "query".
        faults = (_fault(".".join(map(str, e["loc"][1:])), message_of(e)) for e in error.errors())
        return problem(422, explain(error.errors()), faults=faults)


def documented_problems() -> dict[int | str, dict[str, Any]]:
    content = {_MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        "4XX": {"description": "The request is at fault, and changed nothing", "content": content},
        "default": {
            "description": "Repeat a 503, like a 429, after `Retry-After`",
            "model": Problem,
            "content": content,
        },
    }
