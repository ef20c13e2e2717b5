"""Which code and machines made a run."""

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
from undistracted.runs.folder import Records
from undistracted.runs.identity import PACKAGE, changed_files, own_code, package_code

LIBRARIES = {"undistracted", "torch", "numpy", "crafter", "opensimplex", "gymnasium", "dm_control", "mujoco", "av"}
CIRCUMSTANCES = ("commit", "hardware", "python", "packages", "renderer")  # these may change when a run continues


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


def how_code_changed(run: Records) -> str:
    if "code" not in run.info:
        return "an earlier release made it"
    now = code_of(run.config)
    return f"{', '.join(x for key in now for x in changed_files(run.info[key], now[key])) or 'its task'} changed"


def history(run: Records, env_steps: int, now: dict[str, Any]) -> dict[str, list]:
    """What a run that continues from `env_steps` must remember, lest all its steps pass for those of `now`."""
    kept, earlier = list(run.info.get("kept", [])), run.stretches[:-1]
    if run.info["code_hash"] != now["code_hash"]:
        kept.append(f"{how_code_changed(run)}, and it went on from step {env_steps:,}")
    last = {key: run.info[key] for key in CIRCUMSTANCES}
    if last != {key: now[key] for key in CIRCUMSTANCES} and all(x["env_steps"] < env_steps for x in earlier):
        earlier.append({"env_steps": env_steps} | last)
    return {key: x for key, x in {"kept": kept, "earlier": earlier}.items() if x}
