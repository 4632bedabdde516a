"""The Celery application that carries job ids from the orchestrator to the workers."""

from celery import Celery
from pydantic import SecretStr

from pbig.store.connect import StoreSettings

RUN_JOB = "pbig.run_job"


class BrokerSettings(StoreSettings):
    broker_url: SecretStr | None = None  # By default, `redis_url`.


def celery_app(settings: BrokerSettings) -> Celery | None:
    """None without a broker. Workers then take jobs straight from the store."""
    url = settings.broker_url or settings.redis_url
    if url is None:
        return None
    app = Celery("pbig", set_as_current=False)
    app.conf.update(
        # These two win over a CELERY_BROKER_URL that is meant for another program.
        broker_read_url=url.get_secret_value(),
        broker_write_url=url.get_secret_value(),
        task_default_queue="pbig-jobs",
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        # A busy worker reserves nothing. A message that comes twice finds its job already claimed.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 5},
    )
    return app
