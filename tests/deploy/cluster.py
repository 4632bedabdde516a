"""A real Kubernetes control plane on loopback. It has no kubelet, so no container ever runs."""

import json
import secrets
import ssl
from contextlib import ExitStack, contextmanager

import httpx
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.certificates import issue
from tests.support.deploy import tool
from tests.support.processes import Process, bearer, eventually, free_port


class Cluster:
    def __init__(self, http):
        self.http = http

    def collection(self, version, kind, namespace=None):
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        resources = self.http.get(root).raise_for_status().json()["resources"]
        plural = min((r["name"] for r in resources if r["kind"] == kind), key=len)
        return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"

    def attempt(self, item, namespace=None):
        """A server-side apply, which refuses unknown fields."""
        metadata = item["metadata"] | ({"namespace": namespace} if namespace else {})
        return self.http.patch(
            f"{self.collection(item['apiVersion'], item['kind'], namespace)}/{metadata['name']}",
            params={"fieldManager": "tests", "fieldValidation": "Strict"},
            headers={"Content-Type": "application/apply-patch+yaml"},
            content=json.dumps(item | {"metadata": metadata}),
        )

    def apply(self, item, namespace=None):
        """A workload that breaks Pod Security gets only a warning, so those fail too."""
        reply = self.attempt(item, namespace)
        assert reply.is_success, reply.text
        assert "warning" not in reply.headers, reply.headers["warning"]

    def define(self, definition):
        self.apply(definition)
        spec = definition["spec"]
        version = f"/apis/{spec['group']}/{spec['versions'][0]['name']}"
        paths = (version, f"{version}/{spec['names']['plural']}")
        eventually(lambda: all(self.http.get(path).is_success for path in paths))

    def restricted_namespace(self):
        name = f"pbig-{secrets.token_hex(4)}"
        labels = {f"pod-security.kubernetes.io/{m}": "restricted" for m in ("enforce", "warn")}
        self.apply(core("Namespace", {"name": name, "labels": labels}))
        self.apply(core("ServiceAccount", {"name": "default"}), name)
        return name

    def pods(self, namespace):
        return self.http.get(f"/api/v1/namespaces/{namespace}/pods").json()["items"]

    def play_kubelet(self, namespace):
        """Reports scheduled pods as ready, and lets deleted ones go."""
        for pod in self.pods(namespace):
            path = f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}"
            if "deletionTimestamp" in pod["metadata"]:
                self.http.delete(path, params={"gracePeriodSeconds": 0})
            elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
                ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                self.http.put(f"{path}/status", json=pod | {"status": ready})


def core(kind, metadata, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


@contextmanager
def control_plane(folder):
    tls, token = issue(folder, "127.0.0.1"), secrets.token_hex()
    (tokens := folder / "tokens.csv").write_text(f"{token},tests,1,system:masters\n")
    (signing_key := folder / "accounts.key").write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    etcd, peers, port = (
        f"http://127.0.0.1:{free_port()}",
        f"http://127.0.0.1:{free_port()}",
        free_port(),
    )
    url = f"https://127.0.0.1:{port}"
    server = {"server": url, "certificate-authority": str(tls["tls_ca"])}
    config = {
        "clusters": [{"name": "tests", "cluster": server}],
        "users": [{"name": "tests", "user": {"token": token}}],
        "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
        "current-context": "tests",
    }
    (kubeconfig := folder / "kubeconfig").write_text(json.dumps(config))

    with ExitStack() as running:

        def start(name, **flags):
            options = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
            process = Process([tool(name), *options], folder, name)
            running.callback(process.kill)
            return process

        start(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
        )
        api = start(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",  # The usual one refuses a loopback address.
            secure_port=port,
            tls_cert_file=tls["tls_certificate"],
            tls_private_key_file=tls["tls_key"],
            token_auth_file=tokens,
            authorization_mode="RBAC",
            service_account_issuer=url,
            service_account_key_file=signing_key,
            service_account_signing_key_file=signing_key,
            service_cluster_ip_range="10.96.0.0/16",
            disable_admission_plugins="TaintNodesByCondition",  # No kubelet reports on a node.
        )
        trust = ssl.create_default_context(cafile=tls["tls_ca"])
        http = httpx.Client(base_url=url, headers=bearer(token), verify=trust, timeout=60)
        running.enter_context(http)
        api.wait_until(lambda: http.get("/readyz").is_success)
        client = {"kubeconfig": kubeconfig, "leader_elect": "false", "secure_port": 0}
        start(
            "kube-controller-manager",
            controllers="deployment,replicaset",
            flex_volume_plugin_dir=folder,
            **client,
        )
        start("kube-scheduler", **client)
        yield Cluster(http)
