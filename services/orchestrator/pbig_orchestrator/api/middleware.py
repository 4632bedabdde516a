"""What surrounds every request: its id, log line and metric, the guards and the safe headers."""

import time
from http import HTTPMethod

import structlog
from opentelemetry.trace import SpanKind
from prometheus_client import Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pbig.errors import ForbiddenError
from pbig.runtime.logs import REQUEST_ID_HEADER, begin_request
from pbig.runtime.tracing import span
from pbig_orchestrator.access import check_local_request
from pbig_orchestrator.api.problems import STARTED, problem

_log = structlog.get_logger()
_DURATION = Histogram("pbig_http_seconds", "Time to serve a request", ["method", "route", "status"])
_SAFE_HEADERS = {
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def content_policy(frame_ancestors: list[str]) -> str:
    ancestors = " ".join(frame_ancestors) or "'none'"
    return (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        f"frame-ancestors {ancestors}"
    )


class Observe:
    """Logs, metrics and traces name the route's template, since paths hold ids and signatures."""

    def __init__(self, app: ASGIApp, frame_ancestors: list[str]) -> None:
        policy = content_policy(frame_ancestors)
        self._app, self._headers = app, _SAFE_HEADERS | {"Content-Security-Policy": policy}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with span("HTTP", SpanKind.SERVER, Headers(scope=scope)) as current:
            method, route, status = await self._serve(scope, receive, send)
            current.update_name(f"{method} {route}")
            current.set_attributes({"http.route": route, "http.response.status_code": status})

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> tuple[str, str, int]:
        request_id = begin_request(Headers(scope=scope).get(REQUEST_ID_HEADER))
        started, status = time.monotonic(), 0
        scope[STARTED] = started

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in (self._headers | {REQUEST_ID_HEADER: request_id}).items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            status = 499  # Nobody is there to be told.
        except Exception:
            _log.exception("request failed")
            if not status:
                failure = problem(500, f"an internal error; the logs have it as {request_id}")
                await failure(scope, receive, send_with_headers)
        seconds = time.monotonic() - started
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "path", None) or "other"
        # A slow model's pictures take seconds when all is well, which must set off no alert.
        slow = scope.get("state", {}).get("slow_model")
        _DURATION.labels(method, f"slow {route}" if slow else route, status).observe(seconds)
        _log.info("request", method=method, route=route, status=status, seconds=round(seconds, 4))
        return method, route, status


class LocalGuard:
    """Checks `Host` and `Origin`, where this machine's user may start sessions with no key."""

    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        self._app, self._origins = app, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, headers = self._app, Headers(scope=scope)
        try:
            check_local_request(headers.get("host", ""), headers.get("origin"), self._origins)
        except ForbiddenError as error:
            app = problem(403, str(error))
        await app(scope, receive, send)


class Prefix:
    """Serves below a path prefix as well as at the root, so a proxy may strip it or not."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["path"] == self._prefix:  # The page's links are relative, so it needs the slash.
            app = RedirectResponse(f"{self._prefix}/")
        elif scope["path"].startswith(f"{self._prefix}/"):
            scope["path"] = scope["path"].removeprefix(self._prefix)
        await app(scope, receive, send)
