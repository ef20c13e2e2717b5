"""Which code made a run."""

import hashlib
import json
import os
import platform
import subprocess
from functools import cache
from importlib import metadata
from typing import Any

from undistracted.config import Config
from undistracted.envs.tasks import find_task
from undistracted.runs.identity import PACKAGE, own_code, package_code

LIBRARIES = {"undistracted", "torch", "numpy", "crafter", "opensimplex", "gymnasium", "dm_control", "mujoco", "av"}


def code_of(config: Config) -> dict[str, dict[str, str]]:
    return {"code": package_code(config), "own_code": own_code(config)}


def code_hash(config: Config) -> str:
    """Changes with any code that this run's results could depend on."""
    files = [code_of(config), find_task(config.task)]
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]


@cache
def versions() -> dict[str, str]:
    return {d.name: d.version for name in sorted(LIBRARIES) for d in metadata.distributions(name=name)}


def provenance(config: Config) -> dict[str, Any]:
    commit = None
    if (PACKAGE.parents[1] / ".git").exists():  # a checkout, not an installed copy
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        commit = subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True).stdout.strip() or None
    return {
        "commit": commit,
        "code_hash": code_hash(config),
        "python": platform.python_version(),
        "packages": versions(),
        "renderer": os.environ.get("MUJOCO_GL"),
    } | code_of(config)
