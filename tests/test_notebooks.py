"""The notebooks that people open, on the recorded results. The pipeline's own run in test_pipeline.py."""

import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.usefixtures("renderer")
@pytest.mark.parametrize(
    ("words", "figures", "text"),
    [
        ("tour_dreamer_cdp", 3, "def cosine_distance"),
        ("tour_depre", 6, "def club_loss"),
        ("explore", 3, "How their settings differ"),
        ("explore task=cartpole_swingup-standard", 2, "Denoising as a number"),
        ("watch", 2, "What it imagines"),
        ("new_objective env_steps=1500", 2, "cdp_spread"),
    ],
)
def test_it_runs_from_its_own_folder_and_shows_its_figures(words, figures, text, tmp_path):
    name, *parameters = words.split()
    command = [sys.executable, "-m", "undistracted", "notebook", f"{name}.ipynb", tmp_path / "out.ipynb", *parameters]
    subprocess.run(command, cwd=ROOT / "notebooks", check=True)
    outputs = [x for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells for x in cell.get("outputs", [])]
    shown = [x.data for x in outputs if "data" in x]
    assert sum("application/vnd.plotly.v1+json" in data for data in shown) >= figures
    assert text in str(shown)


def test_source_notebooks_hold_no_outputs():
    cells = [cell for path in ROOT.glob("notebooks/*.ipynb") for cell in nbformat.read(path, 4).cells]
    assert cells
    assert not any(cell.get("outputs") for cell in cells)


def test_the_recorded_results_stay_small():
    folders = (x for name in ("plan", "runs", "evaluation", "videos") for x in ROOT.glob(f"results/recorded/**/{name}"))
    assert 0 < sum(path.stat().st_size for x in folders for path in x.rglob("*") if path.is_file()) < 15e6
