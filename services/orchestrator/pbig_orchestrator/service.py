"""Puts the HTTP application together, and serves it."""

import asyncio
import gc
import signal
from importlib.metadata import version

import structlog
import uvicorn
import uvloop
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from pbig.runtime.monitoring import serve_monitoring
from pbig.runtime.network import listen
from pbig.runtime.tasks import stop
from pbig_orchestrator.api import (
    branding,
    completions,
    explore,
    exports,
    images,
    invitation,
    jobs,
    keys,
    models,
    operations,
    participants,
    progress,
    projections,
    published,
    reports,
    scoring,
    sessions,
    studies,
    study_form,
    users,
    watching,
    webhooks,
)
from pbig_orchestrator.api.bodies import BodyLimits
from pbig_orchestrator.api.middleware import LocalGuard, Observe, Prefix
from pbig_orchestrator.api.pages import serve_pages
from pbig_orchestrator.api.problems import documented_problems, report_problems
from pbig_orchestrator.backends import Backends, open_backends
from pbig_orchestrator.settings import OrchestratorSettings

# Those with a fixed word in a path come before those with a parameter in its place.
_ROUTES = (
    *(images, sessions, users, models, completions, projections, explore),
    *(invitation, participants, exports, progress, reports, scoring, watching, studies),
    *(study_form, jobs, published, keys, branding, webhooks, operations),
)


def create_app(backends: Backends, settings: OrchestratorSettings) -> FastAPI:
    # FastAPI's documentation pages load scripts from a CDN.
    app = FastAPI(
        title="pbig",
        version=version("pbig"),
        docs_url=None,
        redoc_url=None,
        servers=[{"url": settings.base_url or "/"}],
        # Its own telemetry would export whole URLs, which hold signatures and users' ids.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.backends = backends
    serve_pages(app, settings.frame_ancestors)
    for module in _ROUTES:
        app.include_router(module.router, responses=documented_problems())
    report_problems(app)
    app.add_middleware(BodyLimits, stall_seconds=settings.stall_seconds)
    if settings.local:
        app.add_middleware(LocalGuard, origins=settings.allowed_origins)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["GET", "POST", "PUT", "PATCH", "DELETE"],
            allow_headers=[
                "Authorization",
                "Idempotency-Key",
                "Prefer",
                "Traceparent",
                "X-Request-Id",
            ],
            expose_headers=["Retry-After", "X-Request-Id"],
        )
    if settings.path_prefix:
        app.add_middleware(Prefix, prefix=settings.path_prefix)
    app.add_middleware(Observe, frame_ancestors=settings.frame_ancestors)
    return app


def run(settings: OrchestratorSettings) -> None:
    uvloop.run(_serve(settings))


async def _serve(settings: OrchestratorSettings) -> None:
    """Returns after SIGTERM or SIGINT, once the requests under way have had their replies."""
    with listen(settings.host, settings.port) as listener:
        async with open_backends(settings) as backends:
            ready = serve_monitoring(settings)
            config = uvicorn.Config(
                create_app(backends, settings),
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                forwarded_allow_ips=["127.0.0.1", *map(str, settings.trusted_proxies)],
                # Longer than a person thinks, and than a proxy keeps an idle connection.
                timeout_keep_alive=75,
                timeout_graceful_shutdown=round(settings.grace_seconds),
            )
            server = uvicorn.Server(config)
            # Uvicorn raises the signal again when it is done, which must not cut the closing short.
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, server.handle_exit)
            gc.freeze()
            ready.set()
            structlog.get_logger().info("serving", address=settings.address)
            watching = asyncio.create_task(backends.health.watch_store(settings.reconcile_seconds))
            watching.add_done_callback(lambda _: setattr(server, "should_exit", True))
            await server.serve([listener])
            await stop([watching])
            if not watching.cancelled():
                watching.result()
    structlog.get_logger().info("stopped")
