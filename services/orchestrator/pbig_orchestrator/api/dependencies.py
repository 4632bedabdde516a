"""What routes ask FastAPI for."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pbig_orchestrator.backends import Backends


async def _backends(request: Request) -> Backends:
    backends: Backends = request.app.state.backends
    return backends


async def _token(
    header: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str | None:
    return header.credentials if header else None


App = Annotated[Backends, Depends(_backends)]
Token = Annotated[str | None, Depends(_token)]


async def operator(request: Request, app: App, token: Token) -> None:
    app.access.require_operator(request, token)


async def starter(request: Request, app: App, token: Token) -> None:
    """Lets a newcomer in, if they may come and there is room."""
    if not await app.access.require_starter(request, token):
        await arrival(request, app)
    app.admission.admit()


async def arrival(request: Request, app: App) -> None:
    await app.limits.start(request.client.host if request.client else "")


async def visitor(request: Request, app: App, token: Token) -> None:
    """Limits the calls that anyone may make."""
    if not app.access.is_operator(request, token):
        await app.limits.visit(request.client.host if request.client else "")
