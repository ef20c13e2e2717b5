"""The plan stage: one resolved config per run, and a manifest for the figures."""

from pathlib import Path
from typing import Any

from undistracted.compose import choices, compose, method_settings
from undistracted.config import Config, reads
from undistracted.models import objectives
from undistracted.pipeline.params import expand, read_params
from undistracted.records import write_config, write_json
from undistracted.schema import differences, to_dict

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
    return sorted({use for name in names for use in objectives.find(name).uses})


def write_plan(params_path: Path, results: Path) -> list[Config]:
    params = read_params(params_path)
    runs = expand(params)  # everything is checked before anything is written
    folder = results / params.study.name / "plan"
    folder.mkdir(parents=True, exist_ok=True)
    for name, run in runs.items():
        write_config(folder / f"{name}.yaml", run.config)
        module = run.config.task_module
        write_json(folder / f"{name}.json", {"evaluation_episodes": run.evaluation_episodes, "task_module": module})
    configs = [run.config for run in runs.values()]
    clips = dict.fromkeys((c.videos, c.env.image_size) for c in configs if c.background != "standard")
    write_json(folder / "videos.json", [(to_dict(videos), size) for videos, size in clips])
    manifest = {
        "study": params.study.name,
        "scale": params.study.scale,
        "runs": [
            {"name": name, "variant": run.variant, "departures": departures(run.config)} for name, run in runs.items()
        ],
        "ingredients": {method: ingredients(method) for method in choices("method")},
    }
    write_json(folder / "study.json", manifest)
    steps = sum(config.env_steps for config in configs)
    print(f"Study {params.study.name}: {len(runs)} runs, {steps:,} environment steps in all")
    return configs
