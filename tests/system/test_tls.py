"""TLS with a password for Redis, and mutual TLS between the services."""

import asyncio

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from kombu.exceptions import OperationalError

from pbig.errors import InvalidInputError, UnavailableError
from pbig.jobs.broker import RUN_JOB, BrokerSettings, celery_app
from pbig.rpc.channel import open_channel
from pbig.rpc.tls import TlsSettings
from pbig.runtime.settings import load_settings
from pbig.store.redis import RedisStore
from tests.support.certificates import issue
from tests.support.client import Session
from tests.support.processes import Redis, Service, free_port


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return issue(tmp_path_factory.mktemp("tls"), "pbig.internal", "127.0.0.1")


@pytest.fixture(scope="module")
def redis_url(tmp_path_factory, files):
    options = ["--tls-port", port := free_port(), "--tls-auth-clients", "no"]
    options += ["--tls-cert-file", files["tls_certificate"], "--tls-key-file", files["tls_key"]]
    with Redis(tmp_path_factory.mktemp("redis"), *options, password="secret"):
        yield f"rediss://:secret@127.0.0.1:{port}/0"


@pytest.fixture(scope="module")
def secure_generator(home, files):
    with Service("generator", home, **files) as service:
        yield service.ready()


def test_a_session_with_tls_everywhere(
    home, files, redis_url, secure_generator, start_orchestrator
):
    settings = files | {"generator_target": secure_generator.target}
    with Service("reward", home, **settings) as reward:
        settings |= {"reward_target": reward.ready().target, "redis_url": redis_url}
        with start_orchestrator(**settings, redis_ca=files["tls_ca"]) as service:
            with httpx.Client(base_url=service.url, timeout=60) as http:
                session = Session(http, strategy="pbig")  # It has the reward service call too.
                assert session.pixels(session.answer(0)["estimate"]["image"]).any()


async def test_a_service_takes_only_callers_with_its_authoritys_certificate(
    files, secure_generator, tmp_path
):
    async def is_served(channel):
        async with channel:
            call = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(), timeout=5
            )
            return await call.code() == grpc.StatusCode.OK

    target, trusted = secure_generator.target, {"tls_ca": files["tls_ca"]}
    stranger = TlsSettings(**issue(tmp_path, "pbig.internal") | trusted)
    anonymous = grpc.ssl_channel_credentials(files["tls_ca"].read_bytes())
    assert await is_served(open_channel(target, TlsSettings(**files)))
    assert not await is_served(open_channel(target, stranger))
    assert not await is_served(open_channel(target, TlsSettings()))
    assert not await is_served(
        grpc.aio.secure_channel(target, anonymous, [("grpc.enable_http_proxy", 0)])
    )


def test_half_a_tls_setting_is_refused(files):
    with pytest.raises(InvalidInputError, match="set all of"):
        load_settings(TlsSettings, tls_ca=files["tls_ca"])


def test_redis_is_verified_by_the_store_and_the_broker(files, redis_url):
    with pytest.raises(UnavailableError, match="certificate verify failed"):
        asyncio.run(RedisStore.open(redis_url))
    with pytest.raises(UnavailableError) as refused:
        asyncio.run(RedisStore.open(redis_url.replace("secret", "guessed"), files["tls_ca"]))
    assert "password" in str(refused.value)
    assert "guessed" not in str(refused.value)

    celery_app(BrokerSettings(redis_url=redis_url, redis_ca=files["tls_ca"])).send_task(
        RUN_JOB, ["a"]
    )
    doubter = celery_app(BrokerSettings(redis_url=redis_url))
    with doubter.connection_for_write() as connection:
        with pytest.raises(OperationalError, match="certificate verify failed"):
            connection.ensure_connection(max_retries=0)
