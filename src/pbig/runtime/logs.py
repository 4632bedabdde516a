"""JSON logs on standard error, and the request id that follows a request between services."""

import logging
import re
import secrets

import structlog
from structlog.typing import Processor

from pbig.runtime.tracing import trace_headers

REQUEST_ID_HEADER = "x-request-id"


def configure_logs(service: str, level: str) -> None:
    """Sends our own events and our libraries' through one formatter."""
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        lambda _logger, _method, event: {"service": service, **event},
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*common, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=structlog.processors.JSONRenderer(), foreign_pre_chain=common
        )
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)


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
