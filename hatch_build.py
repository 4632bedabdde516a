"""Makes the package depend on two of pyproject.toml's dependency groups.

The orchestrator's group can then be installed alone, without torch, and no list is kept twice.
"""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class DependenciesFromGroups(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        project = tomllib.loads(Path(self.root, "pyproject.toml").read_text("utf-8"))
        groups = project["dependency-groups"]
        metadata["dependencies"] = [line for name in self.config["groups"] for line in groups[name]]
