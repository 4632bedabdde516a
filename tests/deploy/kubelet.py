"""Runs pods' containers as processes, with their own commands, environments, mounts and probes.

It expects mount, network and process namespaces of its own, where there is only loopback.
"""

import fcntl
import json
import os
import re
import secrets
import socket
import struct
import subprocess
import sys
from pathlib import Path

import httpx

from pbig.client import Client
from tests.support.certificates import issue
from tests.support.processes import eventually
from tests.support.s3 import s3_server

SECRETS = {"pbig": {"admin-key": secrets.token_hex(), "redis-password": secrets.token_hex()}}
SET_INTERFACE_FLAGS, UP_AND_LOOPBACK = 0x8914, 0x9
WITH_OWN_HOME = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs home /mnt/home && exec "$@"', "sh")


def prepare(cluster):
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP_AND_LOOPBACK))
    subprocess.run(["mount", "-t", "tmpfs", "volumes", "/mnt"], check=True)
    Path("/mnt/hosts").write_text(f"127.0.0.1 localhost {' '.join(cluster['hosts'])}\n")
    subprocess.run(["mount", "--bind", "/mnt/hosts", "/etc/hosts"], check=True)
    for pod in cluster["pods"].values():
        for mount in pod["containers"][0]["volumeMounts"]:
            Path(mount["mountPath"]).mkdir(exist_ok=True)
    issue(Path("/mnt/tls"), "pbig.internal")


def run(container, config):
    variables = {}
    for source in container.get("envFrom", []):
        variables |= SECRETS[source["secretRef"]["name"]] if "secretRef" in source else config

    def expand(text):
        return re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], text)

    for entry in container.get("env", []):
        secret = entry.get("valueFrom", {}).get("secretKeyRef")
        value = SECRETS[secret["name"]][secret["key"]] if secret else expand(entry["value"])
        variables[entry["name"]] = value
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # The image's.
    command = map(expand, container["command"] + container.get("args", []))
    process = subprocess.Popen(
        [*WITH_OWN_HOME, *command], env=variables, cwd="/", stdout=sys.stderr
    )
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}

    def passes(probe):
        if "exec" in probe:
            return not subprocess.run(probe["exec"]["command"], env=variables).returncode
        if "tcpSocket" in probe:
            with socket.socket() as client:
                return not client.connect_ex(("127.0.0.1", ports[probe["tcpSocket"]["port"]]))
        get = probe["httpGet"]
        return httpx.get(f"http://127.0.0.1:{ports[get['port']]}{get['path']}").is_success

    def is_ready():
        assert process.poll() is None, f"{container['image']} stopped"
        return all(passes(probe) for name, probe in container.items() if name.endswith("Probe"))

    return is_ready


def serve(cluster):
    containers = {name: pod["containers"][0] for name, pod in cluster["pods"].items()}
    eventually(run(containers.pop("redis"), {}))
    for is_ready in [run(container, cluster["config"]) for container in containers.values()]:
        eventually(is_ready)

    key, public = SECRETS["pbig"]["admin-key"], cluster["config"]["PBIG_PUBLIC_URL"]
    with Client("http://orchestrator:7244", key) as pbig:
        image = pbig.start("faces").answer(0).estimate.image
        assert pbig.image(image.removeprefix(public)).startswith(b"\x89PNG")
        tiny = {"galleries": 1, "steps": 1, "held_out_targets": 1, "held_out_answers": 1}
        body = {"kind": "maml", "model": "faces", "person": {"judge": "colour"}} | tiny
        job = f"/v1/jobs/{pbig.request('POST', '/v1/jobs', key, json=body).json()['id']}"
        eventually(lambda: pbig.request("GET", job, key).json()["status"] == "succeeded")


def main():
    cluster = json.load(sys.stdin)
    prepare(cluster)
    with s3_server(Path("/mnt/s3")) as s3:
        credentials = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        SECRETS["pbig-bucket"] = credentials | {"PBIG_ARTIFACTS": (url := s3.new_url())}
        serve(cluster)
        assert s3.keys(url)
    print("A session and a job went through.")


if __name__ == "__main__":
    main()
