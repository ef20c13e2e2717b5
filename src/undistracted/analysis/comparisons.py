"""When runs may be compared, and one result for each at equal steps."""

import numpy as np
import pandas as pd

from undistracted.analysis import crafter_scores as crafter
from undistracted.analysis.study import Study, StudyRun

ENVIRONMENT = ("image_size", "action_repeat", "colour_jitter", "camera_jitter")


class Incomparable(Exception):
    """Says why."""


def _protocol(run: StudyRun) -> dict[str, object]:
    config = run.config
    found: dict[str, object] = {f"env.{key}": getattr(config.env, key) for key in ENVIRONMENT}
    found["scale"] = "paper" if config.scale == "paper" else "small"
    found |= {"env.random_scope": config.env.random_scope} if config.background == "random" else {}
    return found | (
        {} if config.background == "standard" else {"clips": f"{config.videos.source} {run.info['videos']}"}
    )


def check_protocol(study: Study, runs: pd.DataFrame) -> None:
    """The runs of each task must have faced the same problem."""
    for _, own in runs.groupby("task"):
        for key, values in pd.DataFrame([_protocol(study.records[name]) for name in own.run]).items():
            if len(seen := values.dropna().unique()) > 1:
                raise Incomparable(f"they differ in {key}: {seen[0]} and {seen[1]}")


def caveat(study: Study, runs: pd.DataFrame) -> str:
    """A sentence to follow any ranking of runs that faced other problems."""
    try:
        check_protocol(study, runs)
    except Incomparable as why:
        return f" These are not comparable: {why}."
    return ""


def are_rivals(study: Study, runs: pd.DataFrame) -> bool:
    """Whether the best of them may be marked."""
    return runs.env_steps.nunique() == 1 and not caveat(study, runs)


def common_step(study: Study, runs: pd.DataFrame) -> int:
    """The last step at which all have a result."""
    if runs.env_steps.nunique() == 1 or (runs.task == "crafter").all():
        return int(runs.env_steps.min())
    if len(shared := study.test_returns.reindex(columns=runs.run).dropna()):
        return int(shared.index.max())
    budgets = f"{runs.env_steps.min():,} and {runs.env_steps.max():,}"
    raise Incomparable(f"they ran for {budgets} steps, and were never evaluated at the same step")


def results_at(study: Study, runs: pd.DataFrame, step: int, measure: str = "") -> list[float]:
    """Crafter's score, the test return, or the final diagnostic that `measure` names."""
    values = []
    for run in runs.to_dict("records"):
        if run["env_steps"] == step:
            value = run.get(measure or ("score" if run["task"] == "crafter" else "final_return"), np.nan)
        elif measure:
            raise Incomparable(f"{measure} is taken only at the end, and their budgets differ")
        elif run["task"] == "crafter":
            episodes = crafter.within(study.records[run["run"]].episodes, step)
            value = crafter.score(episodes) if episodes else np.nan
        else:
            value = study.test_returns.loc[step, run["run"]]
        if np.isnan(value):
            raise Incomparable(f"{run['run']} has no {measure or 'result'} at {step:,} steps")
        values.append(float(value))
    return values


def gaps(study: Study, series: str, task: str, background: str) -> list[str]:
    """Its planned runs that are not finished. Those may be the very ones that diverged."""
    missing = study.missing
    own = missing[(missing.series == series) & (missing.task == task) & (missing.background == background)]
    return [f"{run} is {reason}".replace("is failed", "failed") for run, reason in zip(own.run, own.reason)]


def digits(values: list[float]) -> int:
    """Enough decimals to show three digits of the largest value."""
    largest = max((abs(x) for x in values if 0 < abs(x) < np.inf), default=1)
    return int(np.clip(2 - np.floor(np.log10(largest)), 0, 6))
