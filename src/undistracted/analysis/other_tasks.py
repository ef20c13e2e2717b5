"""Results on Gymnasium tasks, which neither paper has."""

import html

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from undistracted.analysis.depre import TASKS
from undistracted.analysis.plots import add_curve
from undistracted.analysis.statistics import interval
from undistracted.analysis.study import Study, StudyRun, training_returns
from undistracted.analysis.style import finish


def _runs(study: Study) -> list[StudyRun]:
    return [run for run in study.runs if run.config.task not in ("crafter", *TASKS)]


def results(study: Study) -> pd.DataFrame:
    """One row per evaluated run, with its final policy's mean return."""
    rows = [
        (
            run.config.task,
            run.variant,
            run.config.seed,
            run.config.env_steps,
            np.mean(run.evaluation["returns"]["test"]),
        )
        for run in _runs(study)
        if run.evaluation
    ]
    return pd.DataFrame(rows, columns=["task", "variant", "seed", "env_steps", "return"])


def curves(study: Study) -> pd.DataFrame:
    """Training returns, averaged per seed in bins of steps, then over seeds."""
    rows = []
    for task in dict.fromkeys(run.config.task for run in _runs(study)):
        for variant, runs in study.by_variant(task).items():
            seeds = training_returns(runs, runs[0].config.env_steps / 20)
            rows += [(task, variant, *point) for point in zip(seeds.index, seeds.mean(axis=1), interval(seeds))]
    return pd.DataFrame(rows, columns=["task", "variant", "env_steps", "return", "interval"])


def figures(study: Study) -> dict[str, go.Figure]:
    found = {}
    for number, (task, lines) in enumerate(curves(study).set_index("env_steps").groupby("task"), 1):
        figure = go.Figure(layout={"showlegend": True})
        for variant, line in lines.groupby("variant"):
            add_curve(figure, variant, line["return"], line["interval"])
        figure.update_xaxes(title="Environment steps", rangemode="tozero").update_yaxes(title="Episode return")
        runs = [run for run in study.runs if run.config.task == task]
        note = f"{study.scale(runs)} Training episodes in bins of steps; bands are 95% intervals over seeds."
        found[f"other_task_{number}"] = finish(figure, html.escape(task), note)
    return found
