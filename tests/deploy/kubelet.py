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

SECRET = {"admin-key": secrets.token_hex(), "redis-password": secrets.token_hex()}
SET_INTERFACE_FLAGS, UP_AND_LOOPBACK = 0x8914, 0x9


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
    variables = dict(config) if "envFrom" in container else {}

    def expand(text):
        return re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], text)

    for entry in container.get("env", []):
        secret = entry.get("valueFrom", {}).get("secretKeyRef")
        variables[entry["name"]] = SECRET[secret["key"]] if secret else expand(entry["value"])
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # The image's.
    command = map(expand, container["command"] + container.get("args", []))
    process = subprocess.Popen([*command], env=variables, cwd="/", stdout=sys.stderr)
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


def main():
    cluster = json.load(sys.stdin)
    prepare(cluster)
    containers = {name: pod["containers"][0] for name, pod in cluster["pods"].items()}
    eventually(run(containers.pop("redis"), {}))
    for is_ready in [run(container, cluster["config"]) for container in containers.values()]:
        eventually(is_ready)

    key, public = SECRET["admin-key"], cluster["config"]["PBIG_PUBLIC_URL"]
    with Client("http://orchestrator:7244", key) as pbig:
        image = pbig.start("faces").answer(0).estimate.image
        assert pbig.image(image.removeprefix(public)).startswith(b"\x89PNG")
        tiny = {"galleries": 1, "steps": 1, "held_out_targets": 1, "held_out_answers": 1}
        body = {"kind": "maml", "model": "faces", "person": {"judge": "colour"}} | tiny
        job = f"/v1/jobs/{pbig.request('POST', '/v1/jobs', key, json=body).json()['id']}"
        eventually(lambda: pbig.request("GET", job, key).json()["status"] == "succeeded")
    print("A session and a job went through.")


if __name__ == "__main__":
    main()
