"""plan/study.json: what the figures need to know of each run, beyond its own folder.

conf/published.json is a copy of the papers' settings, so that an edit to a method's file shows as a departure. Running
this module rewrites it.
"""

import json
import shlex
from functools import cache
from pathlib import Path
from typing import Any

from undistracted.compose import CONF, choices, compose, method_settings, presets
from undistracted.config import Config
from undistracted.files import write_json
from undistracted.models import plugins
from undistracted.pipeline.grids import Planned
from undistracted.runs.provenance import code_hash
from undistracted.schema import differences, to_dict

BOOKKEEPING = ("scale", "size", "seed", "log_every", "viewer_steps", "runtime.")  # no departures from a protocol
BOOKKEEPING_OF_VIDEOS = ("videos.train", "videos.test", "videos.url", "videos.seed")
PUBLISHED = CONF / "published.json"


@cache
def _published() -> dict[str, Any]:
    return json.loads(PUBLISHED.read_bytes())


def departures(config: Config) -> dict[str, tuple[Any, Any]]:
    """The paper's value and this run's, for each setting in which they differ."""
    names = {"method": config.method, "task": config.task, "background": config.background}
    changed = differences(compose(names | {"scale": "paper", "videos": "kinetics"}, _published()), config)
    ignored = BOOKKEEPING + BOOKKEEPING_OF_VIDEOS
    changed |= {"encoder": (None, min(config.encoder))} if config.encoder else {}
    return {key: x for key, x in changed.items() if not key.startswith(ignored)}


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
    words |= {"encoder": min(config.encoder)} if config.encoder else {}
    return shlex.join(["undistracted", "train", *(f"{key}={value}" for key, value in words.items())])


def write_manifest(folder: Path, study: str, runs: dict[str, Planned], **more: Any) -> None:
    configs = [run.config for run in runs.values()]
    clips = dict.fromkeys((c.videos, c.env.image_size) for c in configs if c.background != "standard")
    write_json(folder / "videos.json", [(to_dict(videos), size) for videos, size in clips])
    listed = []
    for name, (variant, config, episodes, sweep) in runs.items():
        entry = {"name": name, "variant": variant, "departures": departures(config), "command": command(config)}
        wanted = {"code_hash": code_hash(config), "episodes": episodes, "sweep": sweep}
        listed.append(entry if more.get("gathered") else entry | wanted)
    uses = {method: ingredients(method) for method in choices("method")}
    write_json(folder / "study.json", {"study": study, "runs": listed, "ingredients": uses} | more)


def is_gathered(study: Path) -> bool:
    return (path := study / "plan/study.json").exists() and bool(json.loads(path.read_bytes()).get("gathered"))


def published_files() -> dict[str, Any]:
    return {name: file for name, file in presets().items() if name.startswith(("method/", "scale/paper/"))}


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(file)}" for name, file in published_files().items())
    PUBLISHED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
