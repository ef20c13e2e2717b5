import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
import yaml
from colorspacious import cspace_convert
from plotly.colors import hex_to_rgb

from undistracted.analysis.plots import add_curve
from undistracted.analysis.style import DASHES, colour, finish
from undistracted.analysis.tables import table

PARAMS = yaml.safe_load((Path(__file__).parents[1] / "params.yaml").read_text())
PAPER = {suite: PARAMS["studies"]["paper"][suite]["variants"] for suite in ("crafter", "control", "ablation")}


def distance(*colours):
    """The least perceptual distance (CAM02-UCS) with full colour vision, and without each kind of cone."""
    rgb = np.array([hex_to_rgb(x) for x in colours]) / 255
    kinds = [{"name": "sRGB1+CVD", "cvd_type": f"{x}anomaly", "severity": 100} for x in ("prot", "deuter", "trit")]
    seen = np.clip([rgb, *(cspace_convert(rgb, kind, "sRGB1") for kind in kinds)], 1e-6, 1)
    uniform = cspace_convert(seen, "sRGB1", "CAM02-UCS")
    return np.linalg.norm(uniform[:, 0] - uniform[:, 1], axis=-1).min()


@pytest.mark.parametrize(
    "methods",
    [
        [*PAPER["crafter"], "r2dreamer"],
        [*PAPER["control"], "random", "depre_released"],
        [*PAPER["ablation"], "depre", "sac"],
    ],
    ids=PAPER,
)
def test_lines_of_one_pattern_stay_apart_under_colour_blindness(methods):
    assert distance("#CC3311", "#117733") < 13  # a red and a green
    pairs = [pair for pair in combinations(methods, 2) if DASHES.get(pair[0]) == DASHES.get(pair[1])]
    assert [pair for pair in pairs if distance(*map(colour, pair)) < 13] == []


def test_variants_that_share_a_colour_get_different_lines_and_keep_them_across_panels():
    names, figure, values = list(PARAMS["variants"]), go.Figure(), pd.Series([1.0, 2.0])
    assert len(set(map(colour, names))) < len(names)
    for name in names + names[::-1]:
        add_curve(figure, name, values, values)
    lines = {(trace.name, trace.line.color, trace.line.dash) for trace in figure.select_traces({"mode": "lines"})}
    assert len(lines) == len({line[1:] for line in lines}) == len(names)
    assert "solid" not in {dash for *_, dash in lines}


def test_a_figure_offers_no_upload_and_markdown_keeps_text_as_text():
    assert "sendChartToCloud" in finish(go.Figure(), "title", "note").layout.modebar.remove
    assert re.findall(r"(.)<b>", table("a <b>", "size <b>", [{"c <b>": "d <b>"}]).markdown()) == ["\\"] * 4
