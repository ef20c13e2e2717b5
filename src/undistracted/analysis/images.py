"""Figures as PDF, SVG and PNG at a paper's widths, which a browser draws."""

import os
from pathlib import Path
from typing import Any
from unittest import mock

import kaleido
from kaleido.errors import ChromeNotFoundError

from undistracted.analysis.figures import Figure
from undistracted.console import socket_folder

REMEDY = "On Debian: sudo apt-get install chromium. Elsewhere: plotly_get_chrome. BROWSER_PATH names another."
INCHES = {False: 3.25, True: 6.75}  # of a column, and of a page
PIXELS_PER_INCH = 132  # as laid out, which makes the text 7 points
DOTS_PER_INCH = {"pdf": 96, "svg": 96, "png": 300}  # a browser's inch has 96
FORMATS = tuple(DOTS_PER_INCH)


def _job(figure: Figure, path: Path) -> Any:
    form, layout = path.suffix[1:], figure.plot.layout
    entries = sum("showlegend" in x and bool(x.showlegend) for x in figure.plot.data)  # each then takes a line
    height = layout.height if figure.wide else 240 + 20 * entries
    size = {"width": round(INCHES[figure.wide] * PIXELS_PER_INCH), "height": height}
    options = size | {"format": form, "scale": DOTS_PER_INCH[form] / PIXELS_PER_INCH}
    return {"fig": figure.plot, "path": path, "opts": options}


def save_images(figures: dict[str, Figure], folder: Path, formats: tuple[str, ...] = FORMATS) -> str | None:
    """Returns the fault, if there is one. The rest of a report needs no browser, so none is fatal."""
    jobs = [_job(figure, folder / f"{name}.{form}") for name, figure in figures.items() for form in formats]
    try:
        with socket_folder() as short, mock.patch.dict(os.environ, TMPDIR=short):  # Chrome opens a socket there
            # Without MathJax, which would be fetched from the network.
            kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
    except ChromeNotFoundError:
        return f"there is no Chrome or Chromium. {REMEDY}"
    except Exception as error:
        return f"the browser failed ({type(error).__name__}). {REMEDY}"
    return None
