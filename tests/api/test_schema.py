"""Schemathesis over the OpenAPI document: no request breaks the server, and replies fit it."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.specs.openapi import checks

from tests.support.client import Session
from tests.support.processes import KEY, Redis, bearer, operator
from tests.support.studies import Study

CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def http(start_orchestrator, tmp_path_factory):
    """With a store of its own, so that no worker runs the jobs that are made up here."""
    with Redis(tmp_path_factory.mktemp("redis")) as redis:
        with start_orchestrator(redis_url=redis.url) as service:
            with operator(service.url) as client:
                yield client


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_every_operation(http, mode):
    schema = schemathesis.openapi.from_dict(http.get("/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 25
    for operation in operations:
        exercise(http, operation, mode)


def exercise(http, operation, mode):
    session = Session(http) if operation.path.startswith("/v1/sessions/") else None
    study = Study(http) if operation.path.startswith("/v1/studies/") else None
    has_input = operation.body or operation.query or operation.path_parameters

    @settings(max_examples=8, suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy(generation_mode=mode) if has_input else operation.as_strategy())
    def check(case):
        # Made-up names would be refused before the body is even read.
        if session:
            case.path_parameters["id"] = session.view["id"]
        if study:
            case.path_parameters["id"] = study.id
        if "name" in (case.path_parameters or {}):
            case.path_parameters["name"] = "faces"
        headers = session.headers if session else bearer(KEY)
        case.validate_response(case.call(str(http.base_url), headers=headers), checks=CHECKS)

    check()
