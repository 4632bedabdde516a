"""JSON logs on standard error, and the request id that follows a request between services."""

import logging
import re
import secrets
import sys
from contextlib import suppress

import structlog
from cachetools import TTLCache
from structlog.typing import Processor

from pbig.errors import PbigError, UnavailableError
from pbig.runtime.tracing import trace_headers

REQUEST_ID_HEADER = "x-request-id"

_told: TTLCache[str, None] = TTLCache(10_000, 600)


class _StandardError:
    """A logger for finished lines. A closed pipe or a full disk must not fail a request."""

    def _write(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(f"{line}\n")

    debug = info = warning = error = critical = _write


def configure_logs(service: str, level: str) -> None:
    """Gives our own events and our libraries' one format. Ours skip `logging`, which is slow."""
    as_json = structlog.processors.JSONRenderer()
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        lambda _logger, _method, event: {"service": service, **event},
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        cache_logger_on_first_use=True,
        processors=[*common, as_json],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _StandardError(),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=as_json, foreign_pre_chain=common)
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)


def log_failure(event: str, error: Exception, **about: object) -> None:
    """Logs a failure with its cause, once in ten minutes however often it recurs.

    An error that isn't ours gets a traceback.
    """
    foreseen = isinstance(error, PbigError)
    cause = str(error) if foreseen else type(error).__name__
    if (key := repr((event, cause, about))) not in _told:
        _told[key] = None
        level = logging.WARNING if isinstance(error, UnavailableError) else logging.ERROR
        traceback = None if foreseen else error
        structlog.get_logger().log(level, event, cause=cause, exc_info=traceback, **about)


def begin_request(offered: object) -> str:
    """Binds the caller's request id to this context's logs, or a new one if it isn't usable."""
    usable = isinstance(offered, str) and re.fullmatch(r"[\w.-]{1,64}", offered, re.ASCII)
    request_id = str(offered) if usable else secrets.token_hex(8)
    structlog.contextvars.bind_contextvars(request_id=request_id)
    return request_id


def request_metadata() -> tuple[tuple[str, str], ...]:
    """gRPC metadata that passes the current request id and trace on."""
    request_id = structlog.contextvars.get_contextvars().get("request_id")
    return tuple(
        (trace_headers() | ({REQUEST_ID_HEADER: request_id} if request_id else {})).items()
    )
