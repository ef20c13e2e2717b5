"""The plan stage: one resolved config per run, and a manifest for the figures."""

from pathlib import Path
from typing import Any

from undistracted.compose import choices, compose
from undistracted.config import Config
from undistracted.models import objectives
from undistracted.pipeline.params import expand, read_params
from undistracted.records import write_config, write_json
from undistracted.schema import differences

BOOKKEEPING = ("scale", "size", "seed", "log_every", "viewer_steps", "runtime.")  # these change no result


def departures(config: Config) -> dict[str, tuple[Any, Any]]:
    """The paper's value and this run's, for each setting in which they differ."""
    paper = compose({"method": config.method, "task": config.task, "scale": "paper"})
    changed = differences(paper, config)
    return {key: values for key, values in changed.items() if not key.startswith(BOOKKEEPING)}


def ingredients(method: str) -> list[str]:
    """What a method's objectives declare that they use."""
    return sorted({use for name in compose({"method": method}).objectives for use in objectives.find(name).uses})


def write_plan(params_path: Path, results: Path) -> Path:
    params = read_params(params_path)
    runs = expand(params)  # everything is checked before anything is written
    folder = results / params.study.name / "plan"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (_, config) in runs.items():
        write_config(folder / f"{name}.yaml", config)
    manifest = {
        "study": params.study.name,
        "scale": params.study.scale,
        "runs": [
            {"name": name, "variant": variant, "departures": departures(config)}
            for name, (variant, config) in runs.items()
        ],
        "ingredients": {method: ingredients(method) for method in choices("method")},
    }
    write_json(folder / "study.json", manifest)
    steps = sum(config.env_steps for _, config in runs.values())
    print(f"Study {params.study.name}: {len(runs)} runs, {steps:,} environment steps in all")
    return folder
