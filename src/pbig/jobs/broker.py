"""The Celery application that carries job ids from the orchestrator to the workers."""

import ssl
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic import SecretStr

from pbig.store.address import Sentinels, tls_options
from pbig.store.connect import StoreSettings

if TYPE_CHECKING:
    from celery import Celery

RUN_JOB = "pbig.run_job"


class BrokerSettings(StoreSettings):
    broker_url: SecretStr | None = None  # By default, `redis_url`.


def celery_app(settings: BrokerSettings) -> "Celery | None":
    """The Celery application, or None without a broker.

    Workers then take jobs straight from the store.
    """
    secret = settings.broker_url or settings.redis_url
    if secret is None:
        return None
    from celery import Celery

    url = secret.get_secret_value()
    # Left to itself, Celery would use TLS without verifying the server.
    tls = tls_options(url, settings.redis_ca)
    transport: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 5}
    if found := Sentinels.parse(url, settings.redis_ca):
        login = ":".join(
            quote(found.login[part] or "", safe="") for part in ("username", "password")
        )
        url = ";".join(f"sentinel://{login}@{host}:{port}/{found.db}" for host, port in found.hosts)
        transport |= {"master_name": found.name, "sentinel_kwargs": found.asking}
    app = Celery("pbig", set_as_current=False)
    app.conf.update(
        # These two win over a CELERY_BROKER_URL that is meant for another program.
        broker_read_url=url,
        broker_write_url=url,
        task_default_queue="pbig-jobs",
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        # A busy worker reserves nothing. A message that comes twice finds its job already claimed.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        task_publish_retry=False,
        # Jobs are few, and a connection that was kept could stay with a primary that was replaced.
        broker_pool_limit=None,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,  # Or a worker would stop when its primary is demoted.
        broker_transport_options=transport,
        broker_use_ssl=tls and tls | {"ssl_cert_reqs": ssl.CERT_REQUIRED},
    )
    return app
