"""Figures as PNG and PDF, which a browser draws."""

import os
from pathlib import Path
from unittest import mock

import kaleido
import plotly.graph_objects as go
from kaleido.errors import ChromeNotFoundError

from undistracted.console import socket_folder

REMEDY = "On Debian: sudo apt-get install chromium. Elsewhere: plotly_get_chrome. BROWSER_PATH names another."


def save_images(figures: dict[str, go.Figure], folder: Path) -> str | None:
    """Returns the fault, if there is one. The rest of a report needs no browser, so none is fatal."""
    jobs = [
        {"fig": figure, "path": folder / f"{name}.{form}", "opts": {"format": form, "scale": scale}}
        for name, figure in figures.items()
        for form, scale in (("png", 2), ("pdf", 1))
    ]
    try:
        with socket_folder() as short, mock.patch.dict(os.environ, TMPDIR=short):  # Chrome opens a socket there
            # Without MathJax, which would be fetched from the network.
            kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
    except ChromeNotFoundError:
        return f"there is no Chrome or Chromium. {REMEDY}"
    except Exception as error:
        return f"the browser failed ({type(error).__name__}). {REMEDY}"
    return None
