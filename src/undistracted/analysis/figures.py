"""A figure with its caption and its data, and the line that says what scale it shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import plotly.io as pio
from IPython.display import HTML, display

from undistracted.analysis.study import Study
from undistracted.analysis.tables import Table, caption

if pio.renderers.default == "plotly_mimetype":  # alone, it leaves figures blank when a notebook is exported
    pio.renderers.default = "plotly_mimetype+notebook"

SOURCES = {
    "samples": "stand-in videos, not Kinetics",
    "kinetics": "Kinetics-400 videos",
    "dmc_gb": "DMC-GB videos, not Kinetics",
    "folder": "own videos",
}
LEGEND = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0, "tracegroupgap": 0}


@dataclass(frozen=True)
class Figure:
    """Its plot has no title or width, so that it fits a window or a paper's column."""

    title: str
    scale: str
    note: str
    plot: go.Figure
    data: pd.DataFrame | None = None
    wide: bool = True  # in print it spans the page, not one column

    def __post_init__(self) -> None:
        look = {"font": {"family": "Helvetica, Arial, sans-serif", "size": 13}, "legend": LEGEND}
        self.plot.update_layout(look, template="simple_white", modebar_remove=["sendChartToCloud"])
        self.plot.update_layout(margin={"t": 30, "r": 15, "l": 10, "b": 10})

    def _ipython_display_(self) -> None:
        display(HTML(caption(self.title, self.scale, self.note)), self.plot)


@dataclass(frozen=True)
class NotRun:
    """Stands for a figure or table that the study has no runs for."""

    title: str

    def _repr_html_(self) -> str:
        return caption(self.title, "Not run.", "")


type Item = Figure | Table | NotRun


def stand_ins(*pictures: Mapping[str, Any]) -> str:
    """For the end of a note."""
    shown = any(x.get("stand_ins") for x in pictures)
    return " Stand-in videos are shown in place of DMC-GB's, which may not be shared." * shown


def _span(values: Any, unit: str) -> str:
    low, high = min(values), max(values)
    return f"{low:,}" + f" to {high:,}" * (high > low) + f" {unit}" + "s" * (high > 1)


def scale(study: Study, runs: pd.DataFrame) -> str:
    """What these runs are, by the study that they come from."""
    parts, records = [], [study.records[name] for name in runs.run]
    for name, own in runs.groupby("study", sort=False):
        seeds = own.groupby(["task", "background", "series"]).size()
        sizes = " or ".join(sorted({study.records[run].config.size for run in own.run}))
        parts.append(f"Study {name}: size {sizes}, {_span(own.env_steps, 'step')}, {_span(seeds, 'seed')}.")
    sources = sorted({SOURCES[run.config.videos.source] for run in records if run.config.background != "standard"})
    verdict = "Not the paper's protocol" if any(run.entry["departures"] for run in records) else "The paper's settings"
    return " ".join([*parts, "; ".join([verdict, *sources]) + "."]) if parts else ""
