"""Results across the control tasks: interquartile means and performance profiles (Agarwal et al., arXiv 2108.13264)."""

import html

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from undistracted.analysis.comparisons import caveat, gaps
from undistracted.analysis.depre import control_runs
from undistracted.analysis.figures import Figure, Item, scale
from undistracted.analysis.plots import Panels
from undistracted.analysis.statistics import interquartile_mean, stratified
from undistracted.analysis.study import Study

THRESHOLDS = np.linspace(0, 1000, 41)  # every dm_control task's returns lie between these


def _complete(study: Study, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The series that have all of these tasks, at the longest budget, with equally many seeds and none missing."""
    found, tasks = {}, set(runs.task)
    for series, own in runs[runs.env_steps == runs.env_steps.max()].groupby("series", sort=False):
        seeds = own.groupby("task").final_return.count()
        whole = not any(gaps(study, series, task, own.background.iloc[0]) for task in tasks)
        if whole and set(seeds.index) == tasks and seeds.min() == seeds.max() == len(own) / len(tasks) > 1:
            found[series] = own
    return found


def figures(study: Study) -> dict[str, Item]:
    found = dict[str, Item]()
    for background, runs in control_runs(study).groupby("background"):
        if runs.task.nunique() < 2 or not (groups := _complete(study, runs)):
            continue
        returns = {name: [x.to_numpy() for _, x in own.groupby("task").final_return] for name, own in groups.items()}
        where, line = f"over {runs.task.nunique()} tasks, {background}", scale(study, pd.concat(groups.values()))
        note = "Intervals are 95%, from redrawing seeds within each task; with few seeds they are too narrow."
        note += caveat(study, pd.concat(groups.values()))
        found[f"iqm_{background}"] = Figure(f"Interquartile mean {where}", line, note, *_means(study, returns))
        found[f"profile_{background}"] = Figure(f"Performance profile {where}", line, note, *_profiles(study, returns))
    return found


def _means(study: Study, returns: dict[str, list[np.ndarray]]) -> tuple[go.Figure, pd.DataFrame]:
    estimates = {series: stratified(tasks, interquartile_mean) for series, tasks in returns.items()}
    data, plot = pd.DataFrame(estimates, ["iqm", "low", "high"]).T.sort_values("iqm"), go.Figure()
    for series, (mean, low, high) in data.iterrows():
        look, bar = study.looks[series], {"array": [high - mean], "arrayminus": [mean - low]}
        plot.add_scatter(x=[mean], y=[html.escape(look.label)], error_x=bar, marker={"color": look.colour, "size": 8})
    plot.update_layout(showlegend=False, height=110 + 22 * len(data)).update_xaxes(title="Test return")
    return plot, data.rename(lambda series: study.looks[series].label).rename_axis("series").reset_index()


def _profiles(study: Study, returns: dict[str, list[np.ndarray]]) -> tuple[go.Figure, pd.DataFrame]:
    panels = Panels(["All tasks"], titled=False)
    for series, tasks in returns.items():
        shares = stratified(tasks, lambda runs: (runs[:, None] > THRESHOLDS[:, None]).mean(-1))
        panels.line(0, study.looks[series], *(pd.Series(x, THRESHOLDS) for x in shares))
    return panels.finish("Test return", "Share of runs above it")
