"""Says why pbig can't be installed with this Python, before pip fails less clearly.

Old Pythons must be able to run it.
"""

import platform
import sys


def obstacle() -> str:
    if platform.system() == "Darwin" and platform.machine() == "x86_64":
        return (
            "pbig needs torch, which has no build for Intel Macs. If this Mac has Apple silicon, "
            "this Python is an Intel build: name a native one, as in "
            "`make PYTHON=/opt/homebrew/bin/python3`. Otherwise use Docker, as "
            '"Compose" in docs/deploying.md describes.'
        )
    if platform.system() == "Darwin" and int(platform.mac_ver()[0].split(".")[0]) < 13:
        return "pbig needs macOS 13 or newer, since ONNX Runtime has no build for older ones."
    if tuple(map(int, platform.python_version_tuple()[:2])) < (3, 11):
        return "pbig needs Python 3.11 or newer. Name one with: make PYTHON=python3.12"
    return ""


if __name__ == "__main__":
    sys.exit(obstacle() or 0)
