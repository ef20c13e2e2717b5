"""A study's runs, as its plan lists them. Folders of runs that were dropped from it are not read."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from undistracted.analysis.crafter_scores import ends, within
from undistracted.analysis.statistics import binned
from undistracted.runs.folder import INFO, Records
from undistracted.schema import UserError

SOURCES = {
    "samples": "stand-in videos, not Kinetics",
    "kinetics": "Kinetics-400 videos",
    "dmc_gb": "DMC-GB videos, not Kinetics",
    "folder": "own videos",
}


@dataclass(frozen=True)
class StudyRun(Records):
    variant: str
    departures: dict[str, list[Any]]  # the paper's value and this run's
    command: str
    evaluation_folder: Path

    @cached_property
    def evaluation(self) -> dict[str, Any]:
        path = self.evaluation_folder / "evaluation.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    @cached_property
    def pictures(self) -> dict[str, np.ndarray]:
        path = self.evaluation_folder / "pictures.npz"
        return dict(np.load(path, allow_pickle=False)) if path.exists() else {}


def illustrated(runs: list[StudyRun]) -> list[StudyRun]:
    """The first of these runs that has pictures, if any."""
    return [run for run in runs if (run.evaluation_folder / "pictures.npz").exists()][:1]


def longest_first(groups: dict[str, list[StudyRun]]) -> tuple[str, ...]:
    """Variants in the order to draw them, or a continued run would hide its start."""
    return tuple(sorted(groups, key=lambda variant: -groups[variant][0].config.env_steps))


def training_returns(runs: list[StudyRun], width: float) -> pd.DataFrame:
    """Mean returns of the episodes within each run's budget: a column per run, and a row per bin of steps."""
    logs = [within(run.episodes, run.config.env_steps) for run in runs]
    return pd.concat([binned(ends(log), [e["reward"] for e in log], width) for log in logs], axis=1).sort_index()


class Study:
    """`Study("results/quick")`. Runs that have not finished are left out."""

    def __init__(self, folder: Path | str):
        self.folder = folder = Path(folder)
        if not (folder / "plan/study.json").exists():
            raise UserError(
                f"{folder} holds no study. `dvc repro` builds results/quick; a checkout has results/recorded"
            )
        manifest = json.loads((folder / "plan/study.json").read_bytes())
        self.name: str = manifest["study"]
        self.ingredients: dict[str, list[str]] = manifest["ingredients"]
        self.runs = [
            StudyRun(
                folder / "runs" / run["name"],
                run["variant"],
                run["departures"],
                run.get("command", ""),
                folder / "evaluation" / run["name"],
            )
            for run in manifest["runs"]
            if (folder / "runs" / run["name"] / INFO).exists()
        ]

    def by_variant(self, task: str, background: str = "standard") -> dict[str, list[StudyRun]]:
        groups: dict[str, list[StudyRun]] = {}
        for run in self.runs:
            if (run.config.task, run.config.background) == (task, background):
                groups.setdefault(run.variant, []).append(run)
        return groups

    def scale(self, runs: list[StudyRun]) -> str:
        """What a figure of these runs shows, to be printed on it."""

        def listed(values: Any) -> str:
            return ", ".join(str(value) for value in sorted(set(values)))

        if not runs:
            return f"Study {self.name}: not run."
        steps = sorted({run.config.env_steps for run in runs})
        budgets = " or ".join(f"{n:,}" for n in steps) if len(steps) < 3 else f"{steps[0]:,} to {steps[-1]:,}"
        seeds = {run.config.seed for run in runs}
        repeats = Counter((run.config.task, run.config.background, run.variant) for run in runs)
        numbers = listed(seeds) + " (fewer for some variants)" * (min(repeats.values()) < len(seeds))
        verdict = "Not the paper's protocol" if any(run.departures for run in runs) else "The paper's settings"
        sources = [SOURCES[run.config.videos.source] for run in runs if run.config.background != "standard"]
        return (
            f"Study {self.name}: size {listed(run.config.size for run in runs)}, {budgets} environment steps, "
            f"seed{'s' * (len(seeds) > 1)} {numbers}{f'; {listed(sources)}' if sources else ''}. {verdict}."
        )
