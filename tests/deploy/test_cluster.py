"""The overlays on a real API server, scheduler and Deployment controller."""

from copy import deepcopy
from pathlib import Path

import pytest
import yaml

from tests.deploy.cluster import control_plane, core
from tests.support.deploy import OVERLAYS, build, of_kind, with_operator
from tests.support.processes import eventually


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.define(yaml.safe_load(Path(__file__).with_name("scaled_object.yaml").read_bytes()))
        yield cluster


@pytest.fixture
def namespace(cluster):
    return cluster.restricted_namespace()


def pod_of(workload):
    """As its controller would make it."""
    spec = workload["spec"]
    pod = deepcopy(core("Pod", **spec["template"]))
    pod["metadata"]["name"] = workload["metadata"]["name"]
    for claim in spec.get("volumeClaimTemplates", []):
        name = claim["metadata"]["name"]
        volume = {"name": name, "persistentVolumeClaim": {"claimName": name}}
        pod["spec"].setdefault("volumes", []).append(volume)
    return pod


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_object_and_pod_is_admitted_as_restricted(cluster, namespace, overlay, tmp_path):
    overlay = with_operator(overlay, tmp_path)
    for item in build(overlay):
        cluster.apply(item, namespace)
    for workload in of_kind(overlay, "Deployment", "StatefulSet").values():
        cluster.apply(pod_of(workload), namespace)
    admitted = {pod["metadata"]["name"] for pod in cluster.pods(namespace)}
    assert admitted >= {"orchestrator", "generator", "reward", "worker", "redis", "operator"}


def test_the_server_refuses_what_is_wrong(cluster, namespace):
    workload = deepcopy(of_kind("cpu", "Deployment")["reward"])
    del workload["spec"]["template"]["spec"]["securityContext"]["seccompProfile"]
    refusal = cluster.attempt(pod_of(workload), namespace)
    assert (refusal.status_code, "violates PodSecurity" in refusal.text) == (403, True)
    with pytest.raises(AssertionError, match="would violate PodSecurity"):
        cluster.apply(workload, namespace)
    for kind in ("Service", "ScaledObject"):
        misspelt = deepcopy(of_kind("cpu", kind)["reward"])
        misspelt["spec"]["replicaCount"] = 2
        with pytest.raises(AssertionError, match="replicaCount"):
            cluster.apply(misspelt, namespace)


def begin_rollout(cluster, namespace, deployment, replicas, gpus):
    """Fills a node's GPUs, and changes the image. Returns a function that lists pods as they go."""
    room = {"cpu": 64, "memory": "1Ti", "ephemeral-storage": "1Ti", "pods": 99}
    own = {"key": namespace, "effect": "NoSchedule"}  # Keeps other tests' pods off the node.
    status = {"capacity": room | {"nvidia.com/gpu": gpus}}
    node = core("Node", {"name": namespace}, spec={"taints": [own]}, status=status)
    cluster.http.post("/api/v1/nodes", json=node).raise_for_status()

    def states():
        cluster.play_kubelet(namespace)
        return sorted(
            (pod["spec"]["containers"][0]["image"], state_of(pod))
            for pod in cluster.pods(namespace)
        )

    def state_of(pod):
        waits = "Insufficient nvidia.com/gpu" in str(pod["status"])
        return "No GPU" if waits else pod["status"]["phase"]

    deployment = deepcopy(deployment)
    deployment["spec"]["replicas"] = replicas
    pod = deployment["spec"]["template"]["spec"]
    pod["tolerations"].append(own)
    pod["containers"][0]["image"] = "old"
    cluster.apply(deployment, namespace)
    eventually(lambda: states() == filled("old", replicas, gpus), 60)
    pod["containers"][0]["image"] = "new"
    cluster.apply(deployment, namespace)
    return states


def filled(image, replicas, gpus):
    return [(image, "No GPU")] * (replicas - gpus) + [(image, "Running")] * gpus


@pytest.mark.parametrize(("name", "replicas", "gpus"), [("generator", 2, 2), ("worker", 3, 1)])
def test_a_rollout_needs_no_spare_gpu(cluster, namespace, name, replicas, gpus):
    states = begin_rollout(cluster, namespace, of_kind("gpu", "Deployment")[name], replicas, gpus)
    eventually(lambda: states() == filled("new", replicas, gpus), 60)


def test_the_cpu_overlays_strategy_would_wait_for_one(cluster, namespace):
    deployment = deepcopy(of_kind("gpu", "Deployment")["generator"])
    deployment["spec"]["strategy"] = of_kind("cpu", "Deployment")["generator"]["spec"]["strategy"]
    states = begin_rollout(cluster, namespace, deployment, 2, 2)
    eventually(lambda: states() == [("new", "No GPU"), *filled("old", 2, 2)], 60)
