"""Suggested descriptions. What is typed travels in a body, and is neither stored nor logged."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from pbig.models.captions.text import LIMITS
from pbig.schema import Spec
from pbig_orchestrator.api.dependencies import Address, App, Token

router = APIRouter(prefix="/v1/models", tags=["models"])


class Typed(Spec):
    text: str
    limit: int = Field(5, ge=LIMITS[0], le=LIMITS[-1])


class Completions(BaseModel):
    completions: list[str] = Field(description="Whole texts to put in its place, the best first")


@router.post("/{name}/completions")
async def complete(name: str, body: Typed, address: Address, app: App, token: Token) -> Completions:
    """Empty, very long or foreign text gets none, as does any for a model that offers none."""
    if not app.access.is_operator(token):
        await app.limits.completion(address)
    return Completions(completions=await app.generator.complete(name, body.text, body.limit))
