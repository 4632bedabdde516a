"""Refusals that only the orchestrator makes."""

from pbig.errors import PbigError, UnavailableError
from pbig_orchestrator.sessions.state import Session


class UnauthorizedError(PbigError):
    """A token or key is missing or wrong."""


class ForbiddenError(PbigError):
    """The request comes from a place that isn't allowed, or its signature is wrong."""


class BusyError(UnavailableError):
    """A newcomer has to wait."""

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message)
        self.seconds = seconds


class ConflictError(PbigError):
    """The request doesn't fit the session as it now is."""

    def __init__(self, message: str, session: Session) -> None:
        super().__init__(message)
        self.session = session
