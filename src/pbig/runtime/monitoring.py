"""The metrics port: `/metrics` for Prometheus, and `/healthz` and `/readyz` for probes.

It is plain HTTP in every service, since a kubelet can't probe gRPC over TLS.
"""

import threading
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import make_wsgi_app, start_http_server

from pbig.runtime.network import binding
from pbig.runtime.settings import ProcessSettings


def serve_monitoring(settings: ProcessSettings) -> threading.Event:
    """`/readyz` succeeds while the returned event is set."""
    ready, metrics = threading.Event(), make_wsgi_app()

    def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] not in ("/healthz", "/readyz"):
            reply: Iterable[bytes] = metrics(environ, start_response)
            return reply
        well = environ["PATH_INFO"] == "/healthz" or ready.is_set()
        start_response("200 OK" if well else "503 Service Unavailable", [])
        return []

    host = settings.metrics_host or settings.host
    with binding(host, settings.metrics_port, "--metrics-port"):
        start_http_server(settings.metrics_port, host)[0].set_app(app)
    return ready
