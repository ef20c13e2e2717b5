"""Which folder under .state/ a run trains in. DVC deletes a stage's outputs before running it, so runs live apart."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

from undistracted.config import Config, Runtime
from undistracted.envs import videos_digest
from undistracted.files import write_json
from undistracted.runs.folder import CONFIG, INFO, LOGS, WEIGHTS, Records
from undistracted.runs.identity import changed_files
from undistracted.runs.provenance import code_hash, code_of
from undistracted.schema import to_dict

STATE = Path(".state")


def _settings(config: Config) -> Config:
    """Without the budget, and without what changes only how a run is computed."""
    return replace(config, env_steps=1, runtime=Runtime(precision=config.runtime.precision))


def recorded(folder: Path) -> Records | None:
    return Records(folder) if (folder / INFO).exists() and (folder / CONFIG).exists() else None


def live_folder(config: Config, state: Path = STATE) -> Path:
    """Where this config trains. Other code, clips or settings get another folder; a larger budget continues."""
    shared = _shared_folder(config, state)
    own, run = folder_for_budget(shared, config), recorded(shared)
    return own if own.exists() or (run and not run.can_reach(config.env_steps)) else shared


def _shared_folder(config: Config, state: Path) -> Path:
    """Defaults are left out of its name, so that a new setting renames nothing, unless one of them has changed."""
    settings = _settings(config)
    for defaults in (False, True):
        text = json.dumps([to_dict(settings, defaults), code_hash(config), videos_digest(config)], sort_keys=True)
        folder = state / f"{config.name}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
        if not (run := recorded(folder)) or _settings(run.config) == settings:
            break
    return folder


def folder_for_budget(shared: Path, config: Config) -> Path:
    """For a run that cannot share its folder with a longer one."""
    return shared.with_name(f"{shared.name}-{config.env_steps}")


def is_this_run(run: Records, config: Config) -> bool:
    """Whether it has these settings and clips, and can be brought to this budget. Its code may be other."""
    alike = _settings(run.config) == _settings(config) and run.info["videos"] == videos_digest(config)
    return alike and run.can_reach(config.env_steps)


def stale_run(config: Config, state: Path = STATE) -> Records | None:
    """What other code made of this config: the furthest run, and of those the latest."""
    runs = [run for folder in state.glob(f"{config.name}-*") if (run := recorded(folder))]
    alike = [
        x for x in runs if x.info["env_steps"] and x.info["code_hash"] != code_hash(config) and is_this_run(x, config)
    ]
    return max(alike, key=lambda run: (run.info["env_steps"], (run.folder / INFO).stat().st_mtime), default=None)


def why_stale(run: Records) -> str:
    if "code" not in run.info:
        return "an earlier release made it"
    now = code_of(run.config)
    return f"{', '.join(x for key in now for x in changed_files(run.info[key], now[key])) or 'its task'} changed"


def keep(run: Records, config: Config, folder: Path) -> None:
    """Accept a stale run as that of today's code. Its commit stays, and `kept` tells the report what has changed."""
    kept = [*run.info.get("kept", []), why_stale(run)]
    run.folder.rename(folder)
    write_json(folder / INFO, run.info | code_of(config) | {"code_hash": code_hash(config), "kept": kept})


def train_live(config: Config, folder: Path) -> Records:
    """Train, continue or adopt a run. A finished, shorter one that it continues stays finished too."""
    from undistracted.training.loop import train  # `status` asks for folders, and should not wait for this

    if (run := recorded(folder)) and run.info["finished"] and run.config.env_steps < config.env_steps:
        _copy_records(folder, folder_for_budget(folder, run.config))
    return train(config, folder)


def train_stage(config: Config, out: Path, state: Path = STATE) -> Records:
    """Get the run, and copy its records to `out`."""
    return _copy_records(train_live(config, live_folder(config, state)).folder, out)


def _copy_records(folder: Path, out: Path) -> Records:
    out.mkdir(parents=True, exist_ok=True)
    for name in (CONFIG, *LOGS, WEIGHTS, INFO):
        shutil.copyfile(folder / name, out / name)
    return Records(out)
