"""Prints every requirement that a pyproject.toml names, one a line."""

import sys
import tomllib
from pathlib import Path

document = tomllib.loads(Path(sys.argv[1]).read_text("utf-8-sig"))
project = document.get("project", {})
for requirements in (
    document.get("build-system", {}).get("requires", []),
    project.get("dependencies", []),
    *project.get("optional-dependencies", {}).values(),
    *document.get("dependency-groups", {}).values(),
):
    for requirement in requirements:
        # The others only refer to another group or extra.
        if isinstance(requirement, str) and not requirement.startswith(f"{project.get('name')}["):
            print(requirement)
