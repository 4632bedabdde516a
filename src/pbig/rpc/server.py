"""Runs a gRPC service with health, reflection, metrics, logs and a graceful stop."""

import asyncio
import gc
import signal
import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
import structlog
from google.protobuf.descriptor import ServiceDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from opentelemetry.trace import SpanKind
from prometheus_client import Histogram

from pbig.errors import PbigError, UnavailableError
from pbig.rpc.channel import MAX_MESSAGE_BYTES, PERMANENT, STATUS_CODES, CacheMissError
from pbig.rpc.tls import TlsSettings
from pbig.runtime.logs import REQUEST_ID_HEADER, begin_request, log_failure
from pbig.runtime.monitoring import serve_monitoring
from pbig.runtime.network import listen
from pbig.runtime.settings import ServerSettings
from pbig.runtime.tracing import span

_log = structlog.get_logger()
_DURATION = Histogram("pbig_grpc_seconds", "Time to serve a gRPC call", ["method", "code"])

_OPTIONS = (
    # gRPC's default lets two servers share a port without a word.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Clients that use gRPC's own balancer look for new replicas only when they reconnect.
    ("grpc.max_connection_age_ms", 60_000),
)


class RpcSettings(ServerSettings, TlsSettings):
    pass


class _Observer(grpc.aio.ServerInterceptor):
    """Times and logs each of our calls, and turns our errors into status codes."""

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        handler, method = await continuation(handler_call_details), handler_call_details.method
        if handler is None or not method.startswith("/pbig."):
            return handler

        async def observed(request: Any, context: grpc.aio.ServicerContext[Any, Any]) -> Any:
            headers = {key: str(value) for key, value in handler_call_details.invocation_metadata}
            begin_request(headers.get(REQUEST_ID_HEADER))
            started, code = time.perf_counter(), grpc.StatusCode.CANCELLED
            try:
                with span(method, SpanKind.SERVER, headers):
                    response = await handler.unary_unary(request, context)
                code = grpc.StatusCode.OK
                return response
            except Exception as error:
                codes = (code for kind, code in STATUS_CODES.items() if isinstance(error, kind))
                code = next(codes, grpc.StatusCode.INTERNAL)
                permanent = not isinstance(error, UnavailableError | CacheMissError)
                if permanent:
                    log_failure("call failed", error, method=method)
                # Details travel in a header, whose size is limited.
                cause = str(error)[:500] if isinstance(error, PbigError) else type(error).__name__
                await context.abort(code, cause, (PERMANENT,) if permanent else ())
            finally:
                seconds = time.perf_counter() - started
                _DURATION.labels(method, code.name).observe(seconds)
                _log.info("call", method=method, code=code.name, seconds=round(seconds, 4))

        return grpc.unary_unary_rpc_method_handler(
            observed, handler.request_deserializer, handler.response_serializer
        )


async def serve(
    settings: RpcSettings,
    service: ServiceDescriptor,
    register: Callable[[grpc.aio.Server], None],
    warm_up: Callable[[], Awaitable[None]],
) -> None:
    """Reports SERVING once warm, and returns after SIGTERM or SIGINT."""
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)

    server = grpc.aio.server(interceptors=[_Observer()], options=_OPTIONS)
    register(server)
    status = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    reflection.enable_server_reflection(
        [service.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    listen(settings.host, settings.port).close()  # gRPC's own error doesn't name the cause.
    if credentials := settings.server_credentials():
        server.add_secure_port(settings.address, credentials)
    else:
        server.add_insecure_port(settings.address)
    ready = serve_monitoring(settings)

    async def report(value: int) -> None:
        for name in ("", service.full_name):
            await status.set(name, value)

    await report(health_pb2.HealthCheckResponse.NOT_SERVING)
    await server.start()
    try:
        await warm_up()
        gc.freeze()  # A full collection over torch's objects would stall every call.
        await report(health_pb2.HealthCheckResponse.SERVING)
        ready.set()
        _log.info("serving", address=settings.address)
        await stopping.wait()
    finally:
        ready.clear()
        await status.enter_graceful_shutdown()
        await server.stop(settings.grace_seconds)
    _log.info("stopped")
