"""Which code made a run."""

import hashlib
import os
import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
TRAINING_CODE = ("agents", "envs", "models", "training", "config.py", "records.py", "schema.py")
LIBRARIES = {"undistracted", "torch", "numpy", "crafter", "opensimplex", "gymnasium", "dm_control", "mujoco", "av"}


@cache
def code_hash() -> str:
    """Changes with anything that a run's results could depend on, and not with analysis. Taken once per process."""
    files = (path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*.py")))
    sources = (PACKAGE / file for file in files if file.parts[0] in TRAINING_CODE)
    return hashlib.sha256("".join(path.read_text("utf-8") for path in sources).encode()).hexdigest()[:16]


def provenance() -> dict[str, Any]:
    commit = None
    if (PACKAGE.parents[1] / ".git").exists():  # a checkout, not an installed copy
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        commit = subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True).stdout.strip() or None
    versions = {d.name: d.version for name in sorted(LIBRARIES) for d in metadata.distributions(name=name)}
    return {
        "commit": commit,
        "code_hash": code_hash(),
        "python": platform.python_version(),
        "packages": versions,
        "renderer": os.environ.get("MUJOCO_GL"),
    }
