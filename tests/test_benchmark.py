"""What the benchmark reports. Speed itself is never asserted."""

import subprocess
import sys
from pathlib import Path

import nbformat
from helpers import CONTINUOUS, tiny

from undistracted.benchmark import cost
from undistracted.benchmark.flops import update_flops


def test_flops_of_a_sac_update_by_hand():
    config = tiny("sac", sac={"channels": 4, "strides": [1], "latent": 5, "units": 7, "actor_every": 1})
    trunk, head = 14 * 14 * 81 * 4, 14 * 14 * 4 * 10  # multiply-adds per row
    actor, critics = 5 * 7 + 7 * 7 + 7 * 6, 2 * (8 * 7 + 7 * 7 + 7)
    target = 2 * trunk + 2 * head + actor + critics
    critic_step = 2 * trunk + 3 * head + 3 * critics  # the image needs no gradient
    actor_step = trunk + head + 2 * head + 3 * actor + 2 * critics  # nor do the features and the critics' weights
    assert update_flops(config, CONTINUOUS) == 2 * 4 * (target + critic_step + actor_step)


def test_the_forecast_follows_the_arithmetic(monkeypatch):
    monkeypatch.setattr(cost, "update_flops", lambda *_: 4e9)
    monkeypatch.setattr(cost, "peak_flops", lambda *_: 1e9)  # ten seconds an update
    costs = cost.estimate({"a": tiny("sac", env_steps=3600), "b": tiny("sac", env_steps=7200)})
    assert costs.round().set_index("run").hours.to_dict() == {"a": 10, "b": 20}
    assert "roughly 30 hours" in cost.forecast(costs)


def test_the_notebook_runs_the_command(tmp_path):
    source = Path(__file__).parents[1] / "notebooks/benchmark.ipynb"
    settings = "overrides=replay.batch_size=2 replay.batch_length=4"
    words = ["notebook", source, "out.ipynb", "methods=dreamer_cdp", settings, "seconds=0.01"]
    subprocess.run([sys.executable, "-m", "undistracted", *words], cwd=tmp_path, check=True)
    table, figure = (cell.outputs[-1].data for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells[-2:])
    assert all(key in table["text/plain"] for key in ("update_seconds", "env_step_seconds", "share_of_matrix_peak"))
    assert "batch 2x4" in figure["text/html"]  # the form that an exported notebook shows
