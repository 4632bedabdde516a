"""What routes ask FastAPI for."""

from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pbig_orchestrator.backends import Backends


async def _backends(request: Request) -> Backends:
    backends: Backends = request.app.state.backends
    return backends


async def _token(
    header: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str | None:
    return header.credentials if header else None


async def _address(request: Request) -> str:
    return request.client.host if request.client else ""


App = Annotated[Backends, Depends(_backends)]
Token = Annotated[str | None, Depends(_token)]
Address = Annotated[str, Depends(_address)]
IdempotencyKey = Annotated[
    str | None,
    Header(max_length=128, description="Any random text. A repeat with it makes nothing new."),
]


async def _previews(
    prefer: Annotated[
        str, Header(description="`previews` puts the next query's pictures in the reply")
    ] = "",
) -> bool:
    return "previews" in map(str.strip, prefer.lower().split(","))


Previews = Annotated[bool, Depends(_previews)]


async def operator(app: App, token: Token) -> None:
    app.access.require_operator(token)


async def starter(address: Address, app: App, token: Token) -> None:
    """Lets a newcomer in, if they may come and there is room."""
    if not await app.access.require_starter(address, token):
        await arrival(address, app)
    app.admission.admit()


async def arrival(address: Address, app: App) -> None:
    await app.limits.start(address)


async def visitor(address: Address, app: App, token: Token) -> None:
    """Limits the calls that anyone may make."""
    if not app.access.is_operator(token):
        await app.limits.visit(address)
