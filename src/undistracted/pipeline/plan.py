"""The plan stage: one resolved config per run, and a manifest for the figures."""

import json
import shlex
from pathlib import Path
from typing import Any

from undistracted.compose import choices, compose, method_settings
from undistracted.config import Config, Videos, reads
from undistracted.envs import SPLITS
from undistracted.files import write_json
from undistracted.models import plugins
from undistracted.pipeline.params import Planned, expand, read_params
from undistracted.runs.folder import config_text
from undistracted.schema import UserError, differences, to_dict

BOOKKEEPING = ("scale", "size", "seed", "log_every", "viewer_steps", "runtime.")  # no departures from a protocol
BOOKKEEPING_OF_VIDEOS = ("videos.train", "videos.test", "videos.url", "videos.seed")


def departures(config: Config) -> dict[str, tuple[Any, Any]]:
    """The paper's value and this run's, for each setting in which they differ."""
    names = {"method": config.method, "task": config.task, "background": config.background}
    changed = differences(compose(names | {"scale": "paper", "videos": "kinetics"}), config)
    ignored = BOOKKEEPING + BOOKKEEPING_OF_VIDEOS
    return {key: x for key, x in changed.items() if reads(config.learner, key) and not key.startswith(ignored)}


def ingredients(method: str) -> list[str]:
    """What a method's objectives declare that they use."""
    names = [name for name, values in method_settings(method).get("objectives", {}).items() if values is not None]
    return sorted({use for name in names for use in plugins.find("objectives", name).uses})


def command(config: Config) -> str:
    """The command that trains this run."""
    names = {key: getattr(config, key) for key in ("method", "task", "background", "scale", "seed")}
    words = dict(names)
    for key, (_, value) in differences(compose(names), config).items():
        if key.startswith("runtime.") and key not in ("runtime.precision", "runtime.compile", "runtime.threads"):
            continue  # the others change no result on a CPU
        if key.startswith("objectives.") and value is None:
            key = key.rpartition(".")[0]
        words[key] = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    return shlex.join(["undistracted", "train", *(f"{key}={value}" for key, value in words.items())])


def write_manifest(folder: Path, study: str, runs: dict[str, tuple[str, Config]], **more: Any) -> None:
    """What the videos stage and the figures need to know of each run's variant and config."""
    clips = dict.fromkeys((c.videos, c.env.image_size) for _, c in runs.values() if c.background != "standard")
    write_json(folder / "videos.json", [(to_dict(videos), size) for videos, size in clips])
    listed = [
        {"name": name, "variant": variant, "departures": departures(config), "command": command(config)}
        for name, (variant, config) in runs.items()
    ]
    uses = {method: ingredients(method) for method in choices("method")}
    write_json(folder / "study.json", {"study": study, "runs": listed, "ingredients": uses} | more)


def _link_clips(videos: Videos, folder: Path) -> None:
    """DVC watches the user's clips through these links, since it does not expand a `~` in their paths."""
    folder.mkdir(exist_ok=True)
    for split in SPLITS:
        own = Path(getattr(videos, split)).expanduser()
        if videos.source == "folder" and not own.is_dir():
            raise UserError(f"videos.{split}: {own} is not a folder")
        (folder / split).unlink(missing_ok=True)
        if videos.source == "folder":
            (folder / split).symlink_to(own.resolve())
        else:
            (folder / split).write_text(f"The clips come from {videos.source}.\n")


def write_plan(params_path: Path, results: Path) -> tuple[Path, dict[str, Config]]:
    """The study's folder, and its runs' configs by name."""
    folder, runs = plan_stage(params_path, results)
    return folder, {name: run.config for name, run in runs.items()}


def plan_stage(params_path: Path, results: Path) -> tuple[Path, dict[str, Planned]]:
    params = read_params(params_path)
    runs = expand(params)  # everything is checked before anything is written
    folder = results / params.study.name / "plan"
    folder.mkdir(parents=True, exist_ok=True)
    for name, run in runs.items():
        evaluation = {"evaluation_episodes": run.evaluation_episodes, "task_module": run.config.task_module}
        (folder / f"{name}.yaml").write_text(config_text(run.config))
        (folder / f"{name}.json").write_text(json.dumps(evaluation, indent=2) + "\n")
    _link_clips(params.study.videos, folder.parent / "clips")
    write_manifest(folder, params.study.name, {name: (run.variant, run.config) for name, run in runs.items()})
    steps = sum(run.config.env_steps for run in runs.values())
    print(f"Study {params.study.name}: {len(runs)} runs, {steps:,} environment steps in all")
    return folder.parent, runs
