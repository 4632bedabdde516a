"""Fails if installing pbig beside transformers and diffusers would hold either of them back."""

import json
import subprocess
import sys

PEERS = ["transformers", "diffusers"]


def versions(*requirements: str) -> dict[str, str]:
    """The versions of the peers that pip would choose in a new environment. It installs nothing."""
    options = ["--dry-run", "--ignore-installed", "--quiet", "--report", "-"]
    report = subprocess.check_output(
        [sys.executable, "-m", "pip", "install", *options, *requirements]
    )
    chosen = {
        i["metadata"]["name"]: i["metadata"]["version"] for i in json.loads(report)["install"]
    }
    return {name: chosen[name] for name in PEERS}


alone, together = versions(*PEERS), versions(".", *PEERS)
if alone != together:
    sys.exit(f"Beside pbig, pip would take {together}, and not {alone}.")
print(f"pbig installs beside {together}.")
