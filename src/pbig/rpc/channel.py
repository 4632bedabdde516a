"""Client channels, and what their failures mean to a caller."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import grpc

from pbig.errors import FaultError, InvalidInputError, NotFoundError, PbigError, UnavailableError
from pbig.rpc.tls import TlsSettings

DEADLINE_SECONDS = 15.0
MAX_MESSAGE_BYTES = 64 << 20
# Trailing metadata on a failure that a repeat won't mend. gRPC's own failures never carry it.
PERMANENT = ("pbig-permanent", "1")

# There is no retry policy here: `Replicas` repeats a call, and can take it elsewhere.
_OPTIONS = (
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # The services talk to each other directly, whatever `https_proxy` says.
    ("grpc.enable_http_proxy", 0),
)


def open_channel(target: str, tls: TlsSettings) -> grpc.aio.Channel:
    if credentials := tls.channel_credentials():
        name = ("grpc.ssl_target_name_override", tls.tls_server_name)
        return grpc.aio.secure_channel(target, credentials, (*_OPTIONS, name))
    return grpc.aio.insecure_channel(target, _OPTIONS)


class CacheMissError(PbigError):
    """The reward service doesn't hold the history that a step continues."""


STATUS_CODES: dict[type[Exception], grpc.StatusCode] = {
    InvalidInputError: grpc.StatusCode.INVALID_ARGUMENT,
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    CacheMissError: grpc.StatusCode.FAILED_PRECONDITION,
    UnavailableError: grpc.StatusCode.RESOURCE_EXHAUSTED,
}


@contextmanager
def calling(service: str) -> Iterator[None]:
    """Callers send only what they have checked, so any failure but a miss is the backend's."""
    try:
        yield
    except grpc.RpcError as error:
        if error.code() == STATUS_CODES[CacheMissError]:
            raise CacheMissError(error.details()) from error
        if any(item == PERMANENT for item in cast(Any, error.trailing_metadata()) or ()):
            raise FaultError(f"the {service} service failed: {error.details()}") from error
        raise UnavailableError(
            f"the {service} service is unavailable ({error.code().name})"
        ) from error
