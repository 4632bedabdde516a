"""Alerts, the dashboard and the autoscalers, against what the services really export."""

import json
import re
import subprocess

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.deploy import OVERLAYS, of_kind, tool
from tests.support.processes import CHECKOUT

FOLDER = CHECKOUT / "deploy" / "monitoring"
ALERTS = yaml.safe_load((FOLDER / "alerts.yaml").read_bytes())["groups"][0]["rules"]


@pytest.fixture
def queries():
    panels = json.loads((FOLDER / "dashboard.json").read_bytes())["panels"]
    scalers = [s for overlay in OVERLAYS for s in of_kind(overlay, "ScaledObject").values()]
    return [
        *(alert["expr"] for alert in ALERTS),
        *(
            t["expr"].replace("$__rate_interval", "5m")
            for panel in panels
            for t in panel["targets"]
        ),
        *(scaler["spec"]["triggers"][0]["metadata"]["query"] for scaler in scalers),
    ]


def promtool(*arguments):
    result = subprocess.run([tool("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_alerts_and_every_query_parse(queries, tmp_path):
    rules = [{"record": f"query{i}", "expr": query} for i, query in enumerate(queries)]
    (path := tmp_path / "all.yaml").write_text(
        json.dumps({"groups": [{"name": "a", "rules": rules}]})
    )
    promtool("check", "rules", FOLDER / "alerts.yaml", path)


def test_alerts_fire_when_they_should():
    promtool("test", "rules", CHECKOUT / "tests" / "deploy" / "alert_cases.yaml")


def test_each_metric_and_label_that_they_name_is_exported(
    queries, session, orchestrator, generator, reward
):
    session.pixels(session.answer(0)["estimate"]["image"])
    samples = [
        sample
        for service in (orchestrator, generator, reward)
        for family in text_string_to_metric_families(service.metrics())
        for sample in family.samples
    ]
    named = {found for query in queries for found in re.findall(r'(pbig_\w+)(\{.*?"\})?', query)}
    assert len(named) > 15
    for name, selector in named:
        matchers = re.findall(r'(\w+)=(~?)"(.*?)"', selector.replace('status=~"5.."', ""))
        assert any(
            sample.name == name
            and all(
                re.fullmatch(value if pattern else re.escape(value), sample.labels.get(label, ""))
                for label, pattern, value in matchers
            )
            for sample in samples
        ), (name, selector)


def test_the_manual_covers_each_alert():
    manual = (CHECKOUT / "docs" / "operations.md").read_text("utf-8")
    assert [alert["alert"] for alert in ALERTS if alert["alert"] not in manual] == []


def test_a_worker_stays_while_its_job_runs_and_no_job_is_counted_twice(tmp_path):
    (trigger,) = of_kind("cpu", "ScaledObject")["worker"]["spec"]["triggers"]
    series = [
        {"series": f'pbig_jobs{{status="{status}",pod="{pod}"}}', "values": count}
        for pod in ("one", "other")
        for status, count in (("queued", "0"), ("running", "1"))
    ]
    expected = {"expr": trigger["metadata"]["query"], "exp_samples": [{"value": 1}]}
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [expected]}
    (path := tmp_path / "case.yaml").write_text(json.dumps({"tests": [case]}))
    promtool("test", "rules", path)
