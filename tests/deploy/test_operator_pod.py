"""The optional pod that an operator runs `pbig models` in."""

import os

import kubernetes_validate

from tests.support.deploy import build, of_kind, pods
from tests.support.processes import CHECKOUT

NAME = "app.kubernetes.io/name"


def test_it_has_the_services_settings_and_reaches_what_its_commands_call(tmp_path):
    k8s = os.path.relpath(CHECKOUT / "deploy" / "k8s", tmp_path)
    (tmp_path / "kustomization.yaml").write_text(
        f"namespace: pbig\nresources: [{k8s}/cpu]\ncomponents: [{k8s}/operator]\n"
    )
    for item in build(tmp_path):
        if "operator" in item["metadata"]["name"]:
            kubernetes_validate.validate(item, "1.31", strict=True)
    (operator,), (worker,) = (pods(tmp_path)[name]["containers"] for name in ("operator", "worker"))
    for field in ("image", "envFrom", "volumeMounts", "securityContext"):
        assert operator[field] == worker[field]

    def paths(direction, peers):
        return {
            (spec["podSelector"]["matchLabels"][NAME], peer["podSelector"]["matchLabels"][NAME])
            for spec in (policy["spec"] for policy in of_kind(tmp_path, "NetworkPolicy").values())
            for rule in spec.get(direction, [])
            for peer in rule[peers]
            if "podSelector" in peer
        }

    called = {callee for caller, callee in paths("egress", "to") if caller == "operator"}
    admitted = {callee for callee, caller in paths("ingress", "from") if caller == "operator"}
    assert called == admitted == {"orchestrator", "generator"}
