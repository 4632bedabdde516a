"""The optional pod that an operator runs `pbig models` in."""

from tests.support.deploy import of_kind, pods, with_operator

NAME = "app.kubernetes.io/name"


def test_it_has_the_services_settings_and_reaches_what_its_commands_call(tmp_path):
    with_operator("cpu", tmp_path)
    (operator,), (worker,) = (pods(tmp_path)[name]["containers"] for name in ("operator", "worker"))
    for field in ("image", "envFrom", "volumeMounts", "securityContext"):
        assert operator[field] == worker[field]
    assert all(entry in operator["env"] for entry in worker["env"])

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
    assert called == admitted == {"orchestrator", "generator", "redis"}


def test_no_service_starts_while_a_volume_moves_to_the_bucket(tmp_path):
    with_operator("gpu", tmp_path, "from-volume")
    assert pods(tmp_path).keys() == {"redis", "operator"}
    assert not of_kind(tmp_path, "ScaledObject")
    pod = pods(tmp_path)["operator"]
    assert {"name": "old", "persistentVolumeClaim": {"claimName": "home"}} in pod["volumes"]
    assert {"name": "old", "mountPath": "/mnt/old"} in pod["containers"][0]["volumeMounts"]
