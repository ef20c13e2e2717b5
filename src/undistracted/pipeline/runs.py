"""The train stage. DVC deletes a stage's outputs before running it, so runs live outside them."""

import dataclasses
import hashlib
import json
import shutil
from pathlib import Path

from undistracted.config import Config, Runtime
from undistracted.envs import videos_digest
from undistracted.records import CONFIG, INFO, LOGS, WEIGHTS, Records
from undistracted.schema import to_dict
from undistracted.training.provenance import code_hash

STATE = Path(".state")


def live_folder(config: Config, state: Path = STATE) -> Path:
    """Where this config trains. Other code, clips or settings get another folder; a larger budget continues."""
    runtime = Runtime(precision=config.runtime.precision)
    identity = to_dict(dataclasses.replace(config, env_steps=1, runtime=runtime))
    text = json.dumps([identity, code_hash(config), videos_digest(config)], sort_keys=True).encode()
    digest = hashlib.sha256(text).hexdigest()
    shared = state / f"{config.name}-{digest[:12]}"
    own = folder_for_budget(shared, config)
    if own.exists() or ((shared / CONFIG).exists() and not Records(shared).can_reach(config.env_steps)):
        return own
    return shared


def folder_for_budget(shared: Path, config: Config) -> Path:
    """For a run that cannot share its folder with a longer one."""
    return shared.with_name(f"{shared.name}-{config.env_steps}")


def train_stage(config: Config, out: Path, state: Path = STATE) -> Records:
    """Train, continue or adopt the run, then copy its records, without the snapshot, to `out`."""
    from undistracted.training.loop import train  # `status` asks for folders, and should not wait for this

    live = train(config, live_folder(config, state)).folder
    out.mkdir(parents=True, exist_ok=True)
    for name in (CONFIG, *LOGS, WEIGHTS, INFO):
        shutil.copyfile(live / name, out / name)
    return Records(out)
