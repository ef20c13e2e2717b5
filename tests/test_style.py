import re
from itertools import combinations
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
import pytest
import yaml
from colorspacious import cspace_convert
from plotly.colors import hex_to_rgb

from undistracted.analysis.figures import Figure
from undistracted.analysis.style import DASHES, METHODS
from undistracted.analysis.tables import Number, Table

PARAMS = yaml.safe_load((Path(__file__).parents[1] / "params.yaml").read_text())
PAPER = {suite: PARAMS["studies"]["paper"]["grids"][suite]["variants"] for suite in ("crafter", "control", "ablation")}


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
        [*PAPER["control"], "random", "depre_released", "depre_reward"],
        [*PAPER["ablation"], "depre", "sac"],
    ],
    ids=PAPER,
)
def test_lines_of_one_pattern_stay_apart_under_colour_blindness(methods):
    assert distance("#CC3311", "#117733") < 13  # a red and a green
    pairs = [pair for pair in combinations(methods, 2) if DASHES.get(pair[0]) == DASHES.get(pair[1])]
    assert [pair for pair in pairs if distance(*(METHODS[x][1] for x in pair)) < 13] == []


def test_a_figure_offers_no_upload_and_markdown_keeps_text_as_text():
    assert "sendChartToCloud" in Figure("title", "", "", go.Figure()).plot.layout.modebar.remove
    assert re.findall(r"(.)<b>", Table("a <b>", "size <b>", "", [{"c <b>": "d <b>"}]).markdown()) == ["\\"] * 4


def test_a_table_prints_as_a_table():
    rows = [{"Method": "SAC", "Return": Number.of([280, 300])}, {"Method": "DePre", "Return": Number(191)}]
    lines = str(Table("Returns", "Two seeds.", "On unseen clips.", rows)).splitlines()
    assert [lines[0], *lines[3:]] == [
        "Returns",
        "SAC       290 ± 14",
        "DePre          191",
        "Two seeds. On unseen clips.",
    ]
    assert str(Table("Returns", "", "", [])) == "Returns"
