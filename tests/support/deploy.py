"""The manifests as a cluster would get them."""

import os
import shutil
import subprocess
from functools import cache

import pytest
import yaml

from tests.support.processes import CHECKOUT

OVERLAYS = ("cpu", "gpu")


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def tool(name):
    found = shutil.which(name, path=f"{CHECKOUT}/build/tools/bin:{os.environ['PATH']}")
    return found or unavailable(f"{name} isn't installed")


@cache
def build(overlay):
    command = [tool("kustomize"), "build", CHECKOUT / "deploy" / "k8s" / overlay]
    return list(yaml.safe_load_all(subprocess.check_output(command)))


def of_kind(overlay, *kinds):
    return {item["metadata"]["name"]: item for item in build(overlay) if item["kind"] in kinds}


def pods(overlay):
    workloads = of_kind(overlay, "Deployment", "StatefulSet")
    return {name: workload["spec"]["template"]["spec"] for name, workload in workloads.items()}


def with_operator(overlay, folder, *more):
    """Writes an overlay that adds the operator's component, and any `more`."""
    k8s = os.path.relpath(CHECKOUT / "deploy" / "k8s", folder)
    components = ", ".join(f"{k8s}/{name}" for name in ("operator", *more))
    (folder / "kustomization.yaml").write_text(
        f"namespace: pbig\nresources: [{k8s}/{overlay}]\ncomponents: [{components}]\n"
    )
    return folder
