"""The run folder: its file names, and reading and writing them. No torch, and nothing is executed."""

import gzip
import json
import math
import shutil
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import yaml

from undistracted.config import Config, Videos, only_read
from undistracted.files import write_bytes
from undistracted.schema import UserError, check_yaml_size, parse, to_dict

FORMAT = 1
CONFIG, INFO, STATS, METRICS = "config.yaml", "run.json", "stats.jsonl", "metrics.jsonl"
EVALUATIONS, WEIGHTS, SNAPSHOT = "evaluations.jsonl", "weights.safetensors", "snapshot/state.zip"
LOCK = ".lock"  # held while a process trains
EVALUATION, PICTURES = "evaluation.json", "pictures.npz"  # of the final policy, in a folder of their own
CONDITIONS: dict[str, dict[str, Any]] = {  # of its robustness; the jitters join the background that it trained with
    "no_video": {"background": "standard"},
    "unseen_video": {"background": "natural"},
    "random_frames": {"background": "random"},
    "colour": {"env.colour_jitter": 0.2},
    "camera": {"env.camera_jitter": 0.2},
}
LOGS = (STATS, METRICS, EVALUATIONS)
# Settings that a stored config may lack or still have, with the values at which they changed nothing.
ADDED = {"cdp": {"units": 0}}
RETIRED = {"depre": {"negatives": "batch", "ltc_posterior": 0.0}}
WORLDS_OF_FORMAT_1 = ("tia", "denoised_mdp", "iso_dream", "tpc")  # every config had a section for each


def remove_snapshot(folder: Path) -> None:
    (folder / SNAPSHOT).unlink(missing_ok=True)  # first, so that what is left is never half a snapshot
    shutil.rmtree((folder / SNAPSHOT).parent, ignore_errors=True)


def config_text(config: Config) -> str:
    """The settings that this run reads."""
    values = only_read(config.learner, to_dict(config))
    if config.background == "standard" and config.videos == Videos():
        del values["videos"]
    return "".join(_yaml_entry(key, json.dumps(value)) for key, value in values.items())


@cache
def _yaml_entry(key: str, value: str) -> str:
    """PyYAML is slow, and the runs of a study share most of their sections."""
    return yaml.safe_dump({key: json.loads(value)}, sort_keys=False)


def write_config(path: Path, config: Config) -> None:
    write_bytes(path, config_text(config).encode())


def read_config(path: Path) -> Config:
    try:
        check_yaml_size(yaml.parse(text := path.read_bytes(), yaml.CSafeLoader))
        values = yaml.load(text, yaml.CSafeLoader)
        if isinstance(values, dict) and isinstance(world := values.get("world"), dict):
            values["world"] = {k: x for k, x in world.items() if k not in WORLDS_OF_FORMAT_1 or k == world.get("model")}
        config = parse(Config, only_read(str(values.get("learner")), values) if isinstance(values, dict) else values)
    except (yaml.YAMLError, UserError) as error:
        raise UserError(f"{path}: {error}") from None
    for name, own in config.objectives.items():
        neutral = RETIRED.get(name, {}).items()
        config.objectives[name] = {k: x for k, x in (own | ADDED.get(name, {}) | own).items() if (k, x) not in neutral}
    return config


def without_retired(config: Config) -> Config:
    """Retired settings shaped only training, so such a run plays without them."""
    own = {name: {k: x[k] for k in x if k not in RETIRED.get(name, ())} for name, x in config.objectives.items()}
    return replace(config, objectives=own)


def read_lines(path: Path) -> list[dict[str, Any]]:
    """The objects of a JSON Lines file. A last line that is still being written is left out."""
    rows = []
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            try:
                row = json.loads(line)
            except json.JSONDecodeError:
                if not line.strip() or (line.startswith("{") and not line.endswith("\n")):
                    continue
                row = None
            if not isinstance(row, dict):
                raise UserError(f"{path}, line {number}: expected one JSON object per line, in UTF-8")
            rows.append(row)
    return rows


def log_path(folder: Path, name: str) -> Path:
    """A gathered run keeps its logs compressed."""
    return packed if (packed := folder / f"{name}.gz").exists() else folder / name


def read_episodes(path: Path) -> list[dict[str, Any]]:
    """A stats.jsonl, ours or another implementation's."""
    return checked_episodes(read_lines(path), path)


def checked_episodes(episodes: list[dict[str, Any]], path: Path) -> list[dict[str, Any]]:
    achievements = {key for episode in episodes for key in episode if key.startswith("achievement_")}
    for number, episode in enumerate(episodes, 1):
        for key in ("length", "reward", *achievements):
            value = episode.get(key)
            if not isinstance(value, int | float) or not math.isfinite(value):
                raise UserError(f"{path}, episode {number}: {key!r} should be a number, not {value!r}")
    return episodes


@dataclass(frozen=True)
class Records:
    """What a run wrote."""

    folder: Path

    def __post_init__(self) -> None:
        if not (self.folder / INFO).is_file():
            raise UserError(f"{self.folder} is not a run folder: it has no {INFO}")
        try:
            version = int(self.info["format"])
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{self.folder / INFO} is damaged: it does not give the run's format") from None
        if version > FORMAT:
            raise UserError(f"{self.folder} has format {version}; upgrade undistracted to open it")

    @cached_property
    def info(self) -> dict[str, Any]:
        return json.loads((self.folder / INFO).read_bytes())

    @cached_property
    def config(self) -> Config:
        return read_config(self.folder / CONFIG)

    @cached_property
    def episodes(self) -> list[dict[str, Any]]:
        return read_episodes(log_path(self.folder, STATS))

    @cached_property
    def metrics(self) -> list[dict[str, Any]]:
        return read_lines(log_path(self.folder, METRICS))

    @cached_property
    def evaluations(self) -> list[dict[str, Any]]:
        return read_lines(log_path(self.folder, EVALUATIONS))

    @property
    def kept(self) -> list[str]:
        """What had changed, each time that `undistracted keep` accepted the run or other code continued it."""
        return [f"kept, though {reason}" for reason in self.info.get("kept", [])]

    @property
    def stretches(self) -> list[dict[str, Any]]:
        """Each commit, machine and set of libraries that trained it, in order, with the `env_steps` that it reached."""
        return [*self.info.get("earlier", []), self.info]

    def can_reach(self, env_steps: int) -> bool:
        """Whether the run is at this budget already, or can be continued to it."""
        if self.info["finished"] and env_steps == self.config.env_steps:
            return True
        done = self.info["env_steps"]
        return not done or (env_steps >= min(done, self.config.env_steps) and (self.folder / SNAPSHOT).exists())
