"""The notebooks that people open, on the recorded results. The pipeline's own run in test_pipeline.py."""

import re
import subprocess
import sys
from base64 import b64decode
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
from generate import TOURS

from undistracted.analysis import controls, explorer

ROOT = Path(__file__).parents[1]
PLOT = "application/vnd.plotly.v1+json"
LIVE = re.compile("Encoder at|Video alone")


def shown(path):
    return [x.data for cell in nbformat.read(path, 4).cells for x in cell.get("outputs", []) if "data" in x]


def executed(words, tmp_path):
    name, *parameters = words.split()
    command = [sys.executable, "-m", "undistracted", "notebook", f"{name}.ipynb", tmp_path / "out.ipynb", *parameters]
    subprocess.run(command, cwd=ROOT / "notebooks", check=True)
    return shown(tmp_path / "out.ipynb")


@pytest.mark.usefixtures("renderer")
@pytest.mark.parametrize(
    ("words", "kind", "count", "text"),
    [
        ("explore", PLOT, 3, "How their settings differ"),
        ("watch runs=cartpole_swingup-natural-dreamer_cdp-0", "image/gif", 1, "Stand-in"),
        ("new_objective env_steps=1000", PLOT, 2, "cdp_spread"),
    ],
)
def test_it_runs_from_its_own_folder_and_shows_its_figures(words, kind, count, text, tmp_path):
    outputs = executed(words, tmp_path)
    assert sum(kind in data for data in outputs) == count
    assert text in str(outputs)


@pytest.mark.usefixtures("renderer")
@pytest.mark.parametrize("name", TOURS)
def test_a_tour_is_stored_with_todays_outputs_and_its_experiment_shows_what_it_says(name, tmp_path):
    fresh, stored = executed(name, tmp_path), shown(ROOT / f"notebooks/{name}.ipynb")
    texts = [[x["text/html"] for x in own if x.get("text/html", "").startswith("<p>")] for own in (fresh, stored)]
    assert texts[0] == texts[1]
    assert sum("image/png" in x for x in stored) == sum(PLOT in x for x in fresh) > 3
    lines = [line for x in fresh for line in x.get(PLOT, {}).get("data", [])]
    last = {
        (x["name"], x["xaxis"]): np.frombuffer(b64decode(x["y"]["bdata"]))[-1]
        for x in lines
        if LIVE.match(x.get("name", ""))
    }
    if name == "tour_depre":
        assert last["Video alone", "x"] > 0.8
    else:  # the loss, and the spread
        assert all(last["Encoder at 0.003", axis] < last["Encoder at 1e-06", axis] / 4 for axis in ("x", "x2"))


def test_every_view_of_the_explorer_follows_the_pick(monkeypatch):
    monkeypatch.chdir(ROOT)
    outputs = []
    monkeypatch.setattr(controls, "display", lambda *_, **__: SimpleNamespace(update=lambda x, raw: outputs.append(x)))
    pick = controls.Pick("results/recorded", "crafter", "", "loss/cdp")
    for view in (explorer.config_differences, explorer.learned):
        pick.follow(view)
    pick.task.value = "cartpole_swingup-natural"
    assert "Denoising as a number" in str(outputs) and "Dreamer-CDP" in str(outputs)
    outputs.clear()
    pick.variants.value = ["sac", "depre"]
    assert "DePre" in str(outputs) and "Dreamer-CDP" not in str(outputs)
    pick.folder.value = "results/recorded/crafter_100k"
    assert (pick.task.value, pick.runs.series.nunique(), pick.metrics.value) == ("crafter", 9, ("loss/cdp",))


def test_only_the_tours_hold_outputs_and_the_start_page_links_every_notebook():
    notebooks = {path.stem: path for path in ROOT.glob("notebooks/**/*.ipynb")}
    assert {name for name, path in notebooks.items() if shown(path)} == set(TOURS)
    linked = set(re.findall(r"\((\w+).ipynb\)", notebooks["0_start"].read_text()))
    assert linked == {path.stem for path in ROOT.glob("notebooks/*.ipynb")} - {"0_start"}
