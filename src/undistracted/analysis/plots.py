"""Kinds of plot that more than one figure uses."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.express as px
import plotly.graph_objects as go

from undistracted.analysis.style import DASHES, METHODS, PATTERNS, colour, label


def _dash(figure: go.Figure, variant: str) -> str:
    """Users' variants get a pattern that no method has, and those that share a colour in a figure get others."""
    if variant in METHODS:
        return DASHES.get(variant, "solid")
    bands = figure.select_traces({"fillcolor": colour(variant)})
    sharing = list(dict.fromkeys(trace.legendgroup for trace in bands))
    return PATTERNS[::-1][sharing.index(variant) % len(PATTERNS)]


def add_curve(figure: go.Figure, variant: str, mean: pd.Series, spread: pd.Series, **where: int) -> None:
    """A line, within a band of plus and minus `spread` wherever that is known."""
    shared = {"name": label(variant), "legendgroup": variant, "showlegend": False}
    band = (mean + spread).dropna(), (mean - spread).dropna()[::-1]
    outline = pd.concat(band)
    first = not any(trace.legendgroup == variant and trace.showlegend for trace in figure.data)
    fill = {
        "fill": "toself",
        "fillcolor": colour(variant),
        "opacity": 0.15,
        "mode": "none",
        "hoverinfo": "skip",
    }
    figure.add_scatter(x=outline.index, y=outline, **shared, **fill, **where)
    line = {
        "mode": "lines" if len(mean) > 1 else "markers",
        "line": {"color": colour(variant), "dash": _dash(figure, variant)},
        "marker_color": colour(variant),
        "showlegend": first,
    }
    figure.add_scatter(x=mean.index, y=mean, **shared | line, **where)


def film_strips(rows: Sequence[tuple[str, np.ndarray | str]], columns: Sequence[str] = ()) -> go.Figure:
    """Labelled rows of (N, H, W, 3) pictures. A row that is text says why it has none."""
    shapes = [x.shape for _, x in rows if isinstance(x, np.ndarray)]
    shape = np.max(shapes or [(8, 64, 64, 3)], axis=0)
    zoom = -(-192 // shape[1])  # enlarged here, because not every viewer keeps pixels sharp
    cell = (shape[1] + 2) * zoom
    sheet = np.full((len(rows) * cell, shape[0] * cell, 3), 255, np.uint8)
    for row, (_, pictures) in enumerate(rows):
        for column, picture in enumerate(pictures) if isinstance(pictures, np.ndarray) else ():
            large = picture.repeat(zoom, 0).repeat(zoom, 1)
            sheet[row * cell + zoom :, column * cell + zoom :][: len(large), : len(large)] = large
    figure = px.imshow(sheet, binary_string=True).update_traces(hoverinfo="skip", hovertemplate=None)
    for row, (_, text) in enumerate(rows):
        if isinstance(text, str):
            figure.add_annotation(x=shape[0] * cell / 2, y=(row + 0.5) * cell, text=text, showarrow=False)
    for update, names in ((figure.update_xaxes, columns), (figure.update_yaxes, [name for name, _ in rows])):
        update(tickvals=(np.arange(len(names)) + 0.5) * cell, ticktext=list(names), ticks="", showline=False)
    return figure
