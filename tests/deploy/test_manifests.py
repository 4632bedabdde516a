"""The Kubernetes manifests: built, checked, and run as far as that can be without a cluster."""

import ipaddress
import json
import subprocess
import sys

import pytest

from tests.support.deploy import OVERLAYS, of_kind, pods, unavailable, with_operator
from tests.support.processes import CHECKOUT, environment

NAME = "app.kubernetes.io/name"


def mebibytes(quantity):
    return int(quantity[:-2]) * {"Mi": 1, "Gi": 1024}[quantity[-2:]]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_pods_are_confined_probed_and_scaled(overlay):
    assert not of_kind(overlay, "Secret")
    for pod in pods(overlay).values():
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert {"readinessProbe", "livenessProbe"} < container.keys()
        assert container["resources"]["limits"]["memory"]
    scaled = [
        s["spec"]["scaleTargetRef"]["name"] for s in of_kind(overlay, "ScaledObject").values()
    ]
    deployments = of_kind(overlay, "Deployment")
    assert sorted(scaled) == sorted(deployments)
    assert not any("replicas" in deployment["spec"] for deployment in deployments.values())
    assert not of_kind(overlay, "HorizontalPodAutoscaler")  # It would fight KEDA's own.


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_pod_is_told_the_generators_memory(overlay):
    (config,) = of_kind(overlay, "ConfigMap").values()
    limits = pods(overlay)["generator"]["containers"][0]["resources"]["limits"]
    assert f"{int(config['data']['PBIG_GENERATOR_MEGABYTES']) / 1024:g}Gi" == limits["memory"]
    assert ("PBIG_GPU_MEGABYTES" in config["data"]) == ("nvidia.com/gpu" in limits)


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_pods_reserve_their_memory_and_a_worker_can_import_what_a_generator_serves(overlay):
    """A full node first kills the pods that use more than they requested."""
    resources = {name: pod["containers"][0]["resources"] for name, pod in pods(overlay).items()}
    limits = {name: mebibytes(own["limits"]["memory"]) for name, own in resources.items()}
    assert limits == {name: mebibytes(own["requests"]["memory"]) for name, own in resources.items()}
    assert limits["worker"] >= limits["generator"]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_pods_share_a_bucket_and_no_volume(overlay, tmp_path):
    """So `fsGroup` holds too, which the default CSI policy skips on a ReadWriteMany volume."""
    overlay = with_operator(overlay, tmp_path)
    assert not of_kind(overlay, "PersistentVolumeClaim")
    for spec in (workload["spec"] for workload in of_kind(overlay, "StatefulSet").values()):
        for claim in spec.get("volumeClaimTemplates", []):
            assert claim["spec"]["accessModes"] == ["ReadWriteOnce"]
    (config,) = (item["data"] for item in of_kind(overlay, "ConfigMap").values())
    cache = int(config["PBIG_DISK_CACHE_MEGABYTES"])
    for name in pods(overlay).keys() - {"redis"}:
        pod = pods(overlay)[name]
        (container,) = pod["containers"]
        (url,) = (entry for entry in container["env"] if entry["name"] == "PBIG_ARTIFACTS")
        assert not url["valueFrom"]["secretKeyRef"].get("optional")
        (home,) = (m for m in container["volumeMounts"] if m["mountPath"] == config["PBIG_HOME"])
        (disk,) = (v["emptyDir"] for v in pod["volumes"] if v["name"] == home["name"])
        assert "medium" not in disk  # Files in memory would count toward the pod's limit.
        assert mebibytes(disk["sizeLimit"]) >= 2 * cache
        if name != "orchestrator":
            assert mebibytes(container["resources"]["requests"]["ephemeral-storage"]) > cache


def test_only_the_gpu_overlay_asks_for_gpus():
    def on_gpus(overlay):
        limits = {n: p["containers"][0]["resources"]["limits"] for n, p in pods(overlay).items()}
        return {name for name in limits if "nvidia.com/gpu" in limits[name]}

    assert (on_gpus("cpu"), on_gpus("gpu")) == (set(), {"generator", "worker"})


def test_network_policies_open_just_the_paths_in_use():
    policies = [policy["spec"] for policy in of_kind("cpu", "NetworkPolicy").values()]

    def paths(direction, peers):
        return {
            (
                policy["podSelector"]["matchLabels"][NAME],
                peer["podSelector"]["matchLabels"][NAME],
                p["port"],
            )
            for policy in policies
            for rule in policy.get(direction, [])
            for peer in rule[peers]
            for p in rule["ports"]
            if "podSelector" in peer
        }

    ports = {name: s["spec"]["ports"][0]["port"] for name, s in of_kind("cpu", "Service").items()}
    calls = {"orchestrator": "generator reward redis", "reward": "generator", "worker": "redis"}
    used = {(a, b, ports[b]) for a, callees in calls.items() for b in callees.split()}
    assert paths("egress", "to") == used == {(a, b, p) for b, a, p in paths("ingress", "from")}
    assert {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]} in policies


def test_pods_leave_the_cluster_only_for_public_https():
    def selected(selector):
        if "matchLabels" in selector:
            return [selector["matchLabels"][NAME]]
        return selector["matchExpressions"][0]["values"]

    def ways_to(address):
        def has(network):
            return ipaddress.ip_address(address) in ipaddress.ip_network(network)

        return {
            (name, port["port"])
            for policy in of_kind("cpu", "NetworkPolicy").values()
            for rule in policy["spec"].get("egress", [])
            for block in filter(None, (peer.get("ipBlock") for peer in rule["to"]))
            for port in rule["ports"]
            for name in selected(policy["spec"]["podSelector"])
            if has(block["cidr"]) and not any(map(has, block.get("except", [])))
        }

    use_the_bucket = {(name, 443) for name in (*of_kind("cpu", "Deployment"), "operator")}
    assert ways_to("203.0.113.7") == ways_to("2001:db8::7") == use_the_bucket
    for private in ("10.1.2.3", "172.20.1.2", "192.168.1.2", "169.254.1.2", "fd12::7", "fe80::7"):
        assert ways_to(private) == set()


def test_the_services_start_as_their_manifests_say(tmp_path):
    """In namespaces of their own, so that the manifests' paths, names and ports hold as written."""
    isolated = ["unshare", "--map-root-user", "--mount", "--net", "--pid", "--kill-child"]
    if sys.platform != "linux" or subprocess.run([*isolated, "true"], check=False).returncode:
        unavailable("this user can't make namespaces")
    (config,) = of_kind("cpu", "ConfigMap").values()
    cluster = {"pods": pods("cpu"), "config": config["data"], "hosts": [*of_kind("cpu", "Service")]}
    result = subprocess.run(
        [*isolated, "--mount-proc", sys.executable, "-m", "tests.deploy.kubelet"],
        input=json.dumps(cluster),
        env=environment(),
        cwd=CHECKOUT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr[-5000:]
    assert result.stdout.endswith("A session and a job went through.\n")
