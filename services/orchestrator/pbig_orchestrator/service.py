"""Puts the HTTP application together, and serves it."""

import asyncio
import signal
from importlib.metadata import version
from pathlib import Path

import structlog
import uvicorn
from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from pbig.runtime.network import listen, serve_metrics
from pbig_orchestrator.api import images, jobs, models, operations, projections, published, sessions
from pbig_orchestrator.api.problems import documented_problems, report_problems
from pbig_orchestrator.backends import Backends, open_backends
from pbig_orchestrator.middleware import Guard, Observe
from pbig_orchestrator.settings import OrchestratorSettings

_PAGES = Path(__file__).parent / "pages"


def create_app(backends: Backends, local: bool) -> FastAPI:
    # FastAPI's documentation pages load scripts from a CDN.
    app = FastAPI(title="pbig", version=version("pbig"), docs_url=None, redoc_url=None)
    app.state.backends = backends
    for module in (sessions, images, models, projections, jobs, published, operations):
        app.include_router(module.router, responses=documented_problems())

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGES / "index.html")

    app.mount("/static", StaticFiles(directory=_PAGES))
    report_problems(app)
    app.add_middleware(Guard, local=local)
    app.add_middleware(Observe)
    return app


def run(settings: OrchestratorSettings) -> None:
    asyncio.run(_serve(settings))


async def _serve(settings: OrchestratorSettings) -> None:
    """Returns after SIGTERM or SIGINT, once the requests under way have had their replies."""
    with listen(settings.host, settings.port) as listener:
        async with open_backends(settings) as backends:
            serve_metrics(settings)
            config = uvicorn.Config(
                create_app(backends, settings.local),
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=round(settings.grace_seconds),
            )
            server = uvicorn.Server(config)
            # Uvicorn raises the signal again when it is done, which must not cut the closing short.
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, server.handle_exit)
            structlog.get_logger().info("serving", address=settings.address)
            await server.serve([listener])
    structlog.get_logger().info("stopped")
