"""Widgets for the notebooks. Outputs are ordinary ones that are redrawn in place, so papermill keeps them too."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import pandas as pd
from IPython.display import DisplayHandle, display

from undistracted.analysis import explorer
from undistracted.analysis.figures import Figure, Item
from undistracted.analysis.study import Study
from undistracted.analysis.tables import caption

WIDE = {"layout": {"width": "45%"}}


def study_folders(first: str) -> list[str]:
    found = (path.parents[1] for depth in ("*", "*/*") for path in Path("results").glob(f"{depth}/plan/study.json"))
    return list(dict.fromkeys([first, *sorted(map(str, found))]))


class Pick:
    """A study, a task, variants and metrics. Every view that `follow` shows is redrawn when one changes."""

    def __init__(self, folder: str, task: str, variants: str, metrics: str):
        self.study, self._busy = Study(folder), False
        self._views: list[tuple[Callable[[], Item], DisplayHandle, DisplayHandle]] = []
        self.folder = widgets.Dropdown(options=study_folders(folder), description="Study", **WIDE)
        self.task = widgets.Dropdown(description="Task", **WIDE)
        self.variants = widgets.SelectMultiple(description="Variants", rows=8, **WIDE)
        self.metrics = widgets.SelectMultiple(description="Metrics", rows=8, **WIDE)
        self._usual_metrics = metrics.split()
        if variants or task != "crafter":
            explorer.pick(self.study, task, variants)  # names a misspelt one
        self._offer(task, variants.split(), metrics.split())
        for control in (self.folder, self.task, self.variants, self.metrics):
            control.observe(self._changed, "value")

    @property
    def runs(self) -> pd.DataFrame:
        return explorer.pick(self.study, self.task.value, " ".join(self.variants.value))

    def _offer(self, task: str, variants: list[str], metrics: list[str]) -> None:
        """What this study has, with as much of the wanted choice as it has."""
        self.task.options = tasks = list(explorer.scenes(self.study).unique())
        self.task.value = task if task in tasks else tasks[0]
        series = list(explorer.pick(self.study, self.task.value).series.unique())
        self.variants.options = [(self.study.looks[name].label, name) for name in series]
        self.variants.value = [name for name in variants if name in series] or series
        self.metrics.options = logged = explorer.logged(self.study, self.runs)
        self.metrics.value = [name for name in metrics if name in logged] or logged[:3]

    def _changed(self, change: Any) -> None:
        if self._busy:
            return
        self._busy = True
        try:
            if change.owner is self.folder:
                self.study = Study(self.folder.value)
            if change.owner in (self.folder, self.task):
                self._offer(self.task.value, [], self._usual_metrics)
            elif change.owner is self.variants:
                self._offer(self.task.value, list(self.variants.value), list(self.metrics.value))
            for view, *handles in self._views:
                for handle, bundle in zip(handles, _bundles(view())):
                    handle.update(bundle, raw=True)
        finally:
            self._busy = False

    def follow(self, view: Callable[..., Item], with_metrics: bool = False) -> None:
        def draw() -> Item:
            return view(self.study, self.runs, *[" ".join(self.metrics.value)] * with_metrics)

        text, plot = (display(bundle, raw=True, display_id=True) for bundle in _bundles(draw()))
        self._views.append((draw, text, plot))

    def _ipython_display_(self) -> None:
        rows = ((self.folder, self.task), (self.variants, self.metrics))
        display(widgets.VBox([widgets.HBox(row) for row in rows]))


def _bundles(item: Item) -> list[dict[str, Any]]:
    if isinstance(item, Figure):
        return [{"text/html": caption(item.title, item.scale, item.note)}, item.plot._repr_mimebundle_()]
    return [{"text/html": item._repr_html_()}, {"text/html": ""}]
