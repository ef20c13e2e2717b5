"""Kinds of plot that more than one figure uses."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.express as px
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from undistracted.analysis import published
from undistracted.analysis.figures import Figure, Item, NotRun, scale
from undistracted.analysis.statistics import binned, interval
from undistracted.analysis.study import Study
from undistracted.analysis.style import SPARE_COLOURS, Look, scene_title

CROWD = 6  # series, beyond which the wide bands of a few seeds' training returns would hide the lines
FEW = 15  # runs in a panel, up to which each is drawn


class Panels:
    """Lines in a grid of panels, with one legend."""

    def __init__(self, titles: Sequence[str], titled: bool = True):
        self.titles, self.columns = titles, 2 if len(titles) == 4 else min(3, len(titles))
        self.rows, self._named = -(-len(titles) // self.columns), set[str]()
        shown, gaps = list(map(html.escape, titles)), {"vertical_spacing": 0.36 / self.rows, "horizontal_spacing": 0.08}
        self.plot = make_subplots(self.rows, self.columns, subplot_titles=shown if titled else None, **gaps)
        self._traces, self._data = list[dict[str, Any]](), list[pd.DataFrame]()

    def add(self, panel: int, name: str, legend: bool = False, /, **trace: Any) -> None:
        axes = {"xaxis": f"x{panel + 1}", "yaxis": f"y{panel + 1}"}
        naming = {"name": html.escape(name), "legendgroup": name, "showlegend": legend and name not in self._named}
        self._traces.append({"type": "scatter"} | axes | naming | trace)
        self._named |= {name} if legend else set()

    def line(self, panel: int, look: Look, mean: pd.Series, low: Any = None, high: Any = None, **more: Any) -> None:
        """Within a band from `low` to `high`, wherever those are known."""
        if low is not None and len(outline := pd.concat([high.dropna(), low.dropna()[::-1]])):
            band = {"fill": "toself", "fillcolor": look.colour, "opacity": 0.12, "mode": "none", "hoverinfo": "skip"}
            self.add(panel, look.label, x=outline.index, y=outline, **band)
        style = {"mode": "lines" if len(mean) > 1 else "markers", "line": {"color": look.colour, "dash": look.dash}}
        self.add(panel, look.label, True, x=mean.index, y=mean, marker={"color": look.colour}, **style | more)
        points = pd.DataFrame({"x": mean.index, "mean": mean, "low": low, "high": high})
        self._data.append(points.assign(panel=self.titles[panel], series=look.label))

    def seeds(self, panel: int, look: Look, seeds: pd.DataFrame, faint: bool) -> None:
        """The mean of the columns, with each one faintly or else with a 95% interval."""
        mean, half = seeds.mean(axis=1), interval(seeds)
        for own in (column.dropna() for _, column in seeds.items()) if faint and seeds.shape[1] > 1 else ():
            thin = {"line": {"color": look.colour, "width": 1}, "opacity": 0.35, "mode": "lines", "hoverinfo": "skip"}
            self.add(panel, look.label, x=own.index, y=own, **thin)
        self.line(panel, look, mean, *() if faint else (mean - half, mean + half))

    def finish(self, x: str, y: str | None) -> tuple[go.Figure, pd.DataFrame]:
        plot = self.plot.add_traces(self._traces).update_annotations(font_size=13)
        for panel in range(max(0, len(self.titles) - self.columns), len(self.titles)):
            plot.update_xaxes(title=x, row=panel // self.columns + 1, col=panel % self.columns + 1)
        plot.update_yaxes(title=y, col=1).update_xaxes(rangemode="tozero")
        legend_rows = -(-sum(len(name) + 9 for name in self._named) // 85)
        plot.update_layout(showlegend=True, height=130 + 190 * self.rows + 22 * legend_rows)
        columns = ["panel", "series", "x", "mean", "low", "high"]
        data = pd.concat(self._data)[columns] if self._data else pd.DataFrame(columns=columns)
        return plot, data.dropna(axis=1, how="all").rename(columns={"x": x})


def is_tested(study: Study, runs: pd.DataFrame, until: float = np.inf) -> bool:
    """Whether all were evaluated while they trained, and often enough to draw the start alone."""
    records = [study.records[name] for name in runs.run]
    return all(run.evaluations and 4 * run.config.evaluation.every <= until for run in records)


def returns_by_step(study: Study, runs: pd.DataFrame, tested: bool, until: float = np.inf) -> pd.DataFrame:
    """A column for each seed of one series: test returns, or training returns in bins that end with its budget."""
    if tested:
        return study.test_returns[runs.run].loc[:until].dropna(how="all")
    logs, last = {name: study.training_episodes(name, until) for name in runs.run}, min(until, runs.env_steps.max())
    bins = int(np.clip(min(map(len, logs.values())) // 20, 6, 40))
    return pd.concat({name: binned(x.env_steps, x.reward, last, bins) for name, x in logs.items()}, axis=1).sort_index()


def learning_curves(study: Study, runs: pd.DataFrame, title: str, note: str = "", until: float = np.inf) -> Item:
    """A panel for each task and background, with published final values beside runs that come near their budget."""
    if runs.empty:
        return NotRun(title)
    scenes = list(runs.groupby(["task", "background"], sort=False))
    titles, faint = [scene_title(*scene) for scene, _ in scenes], max(len(own) for _, own in scenes) <= FEW
    panels, marked = Panels(titles, titled=titles != ["Crafter"]), False
    tested = [is_tested(study, own, until) for _, own in scenes]
    crowded = not (faint or any(tested)) and runs.series.nunique() > CROWD and len(runs) < 5 * runs.series.nunique()
    for panel, ((task, background), own) in enumerate(scenes):
        for series, seeds in own.sort_values("env_steps", ascending=False, kind="stable").groupby("series", sort=False):
            look = study.looks[series]
            if (
                until == np.inf
                and own.env_steps.max() >= published.STEPS / 4
                and (theirs := published.result(series, task, background, "final_return"))
            ):
                mark = {"symbol": "diamond-open", "size": 9, "color": look.colour}
                at = {"x": [1.05 * own.env_steps.max()], "y": theirs[:1], "hovertemplate": "published: %{y}"}
                panels.add(panel, look.label, mode="markers", marker=mark, **at)
                marked = True
            returns = returns_by_step(study, seeds, tested[panel], until)
            panels.seeds(panel, look, returns.mean(axis=1).to_frame() if crowded else returns, faint)
    if marked:
        key = {"symbol": "diamond-open", "size": 9, "color": "#555555"}
        panels.add(0, "Published, after 1M steps", True, x=[None], y=[None], mode="markers", marker=key)
    kind = "Test return" if all(tested) else "Return" if any(tested) else "Training return"
    reading = "Faint lines are single seeds." if faint else "Bands are 95% intervals of the mean."
    reading = "Means over seeds." if crowded else reading
    reading *= bool(runs.duplicated(["task", "background", "series"]).any())
    reading += " Tasks that were evaluated while training show test returns." * (kind == "Return")
    plot, data = panels.finish("Environment steps", kind)
    plot.update_yaxes(rangemode="tozero")
    return Figure(
        title, scale(study, runs), f"{reading} {note}".strip(), plot, data, len(scenes) > 1 or runs.series.nunique() > 4
    )


def experiment(logs: dict[str, pd.DataFrame], title: str, scale: str) -> Figure:
    """For a notebook's own experiment: a line for each log, and a panel for each of their columns."""
    panels = Panels(list(next(iter(logs.values())).columns))
    for (name, log), colour in zip(logs.items(), SPARE_COLOURS[::2]):
        for panel, key in enumerate(log):
            panels.line(panel, Look(name, colour), log[key].groupby(log.index // 10 * 10).mean())
    return Figure(title, scale, "Means over ten updates.", *panels.finish("Updates", None))


def film_strips(rows: Sequence[tuple[str, np.ndarray]], columns: Sequence[str] = ()) -> go.Figure:
    """Labelled rows of (N, H, W, 3) pictures."""
    shape = np.max([x.shape for _, x in rows], axis=0)
    zoom = -(-192 // shape[1])  # enlarged here, because not every viewer keeps pixels sharp
    cell = (shape[1] + 2) * zoom
    sheet = np.full((len(rows) * cell, shape[0] * cell, 3), 255, np.uint8)
    for row, (_, pictures) in enumerate(rows):
        for column, picture in enumerate(pictures):
            large = picture.repeat(zoom, 0).repeat(zoom, 1)
            sheet[row * cell + zoom :, column * cell + zoom :][: len(large), : len(large)] = large
    figure = px.imshow(sheet, binary_string=True).update_traces(hoverinfo="skip", hovertemplate=None)
    for update, names in ((figure.update_xaxes, columns), (figure.update_yaxes, [name for name, _ in rows])):
        update(tickvals=(np.arange(len(names)) + 0.5) * cell, ticktext=list(names), ticks="", showline=False)
    return figure.update_layout(height=round(40 + 780 * len(rows) / max(8, shape[0])))
