"""Refusals that only the orchestrator makes."""

from pbig.errors import FaultError, PbigError, UnavailableError


class UnauthorizedError(PbigError):
    """A token or key is missing or wrong."""


class BusyError(UnavailableError):
    """A newcomer has to wait."""

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message)
        self.seconds = seconds


class TooManyError(BusyError):
    """The caller is past a rate limit or a quota."""


class UnreadableError(FaultError):
    """A stored session is damaged, or its file is missing."""

    def __init__(self, id: str, cause: str) -> None:
        super().__init__(f"session {id} can't be read: {cause}")
        self.id = id
