"""What the benchmark reports. Speed itself is never asserted."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from helpers import CONTINUOUS, cue_for, tiny

from undistracted.benchmark import cost, measure
from undistracted.benchmark.workload import LISTED, Workload, count, listed_name, paper_configs, workload
from undistracted.compose import compose


def test_flops_of_a_sac_update_by_hand():
    config = tiny("sac", sac={"channels": 4, "strides": [1], "latent": 5, "units": 7, "actor_every": 1})
    trunk, head = 14 * 14 * 81 * 4, 14 * 14 * 4 * 10  # multiply-adds per row
    actor, critics = 5 * 7 + 7 * 7 + 7 * 6, 2 * (8 * 7 + 7 * 7 + 7)
    target = 2 * trunk + 2 * head + actor + critics
    critic_step = 2 * trunk + 3 * head + 3 * critics  # the image needs no gradient
    actor_step = trunk + head + 2 * head + 3 * actor + 2 * critics  # nor do the features and the critics' weights
    assert count(config, CONTINUOUS).flops == 2 * 4 * (target + critic_step + actor_step)


def test_the_forecast_follows_the_arithmetic(monkeypatch):
    monkeypatch.setattr(cost, "workload", lambda _: Workload(4e9, 0, 10**8, 4 * 10**8, 10**6))
    monkeypatch.setattr(cost, "peak_flops", lambda *_: 1e9)  # ten seconds an update
    monkeypatch.setattr(cost, "H100_FLOPS", 1e10)
    configs = [tiny("sac", env_steps=3600 * n, replay__capacity=1000, runtime__keep_snapshot=n == 1) for n in (1, 2)]
    costs = [cost.estimate("run", variant, config) for variant, config in zip("ab", configs)]
    # The process takes 2 GB, the optimised weights 1.6, activations 0.4 and replay 1; two copies of the weights stay.
    rows = [line.split() for line in cost.forecast(costs).splitlines()[2:5]]
    assert [[float(x) for x in row[-6:]] for row in rows] == [
        pytest.approx(row, rel=0.01, abs=0.03)
        for row in ([1, 10, 1, 5, 2, 3.4], [1, 20, 2, 5, 2, 0.8], [2, 30, 3, 5, 2, 4.2])
    ]
    assert all(text in cost.forecast(costs) for text in ("roughly 30 hours", "5.2 GB more disk", "not been checked"))


@pytest.mark.parametrize(("precision", "seconds"), [("float32", 0.17), ("bfloat16", 0.4)])
def test_the_forecast_expects_small_models_nearer_the_peak_in_float32(precision, seconds, monkeypatch):
    monkeypatch.setattr(cost, "workload", lambda _: Workload(68e6, 0, 0, 0, 0))
    monkeypatch.setattr(cost, "peak_flops", lambda *_: 1e9)
    config = tiny("sac", env_steps=100_000, env__meshes="coarse", runtime={"device": "cpu", "precision": precision})
    expected = cost.estimate("run", "sac", config)
    assert 3600 * expected.hours / expected.updates == pytest.approx(seconds, rel=0.05)


@pytest.mark.parametrize(
    ("method", "burst"), [("sac", {"sac__random_decisions": 200}), ("tpc", {"pathwise__first_updates": 200})]
)
def test_the_benchmark_skips_the_opening_burst_of_updates(method, burst, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(measure, "peak_flops", lambda *_: 1e9)
    monkeypatch.setattr(measure, "env_of", lambda config: cue_for(config)())
    config = tiny(method, env_steps=1000, **burst)
    assert 6 < measure.bench(config, 0, lambda trainer, _: {"updates": trainer.updates})["updates"] < 40


def listed(config):
    quick = listed_name(config) in ("dreamer_cdp on crafter", "depre on control", "dreamer_v2 on control")
    return pytest.param(config, id=listed_name(config), marks=[] if quick else pytest.mark.slow)


@pytest.mark.parametrize("config", list(map(listed, paper_configs())))
def test_the_listed_workloads_are_what_counting_gives(config):
    """`python -m undistracted.benchmark.workload` lists them again."""
    assert json.loads(LISTED.read_bytes())[listed_name(config)] == pytest.approx(count(config)._asdict(), rel=0.1)


def test_every_paper_model_is_listed():
    assert json.loads(LISTED.read_bytes()).keys() == set(map(listed_name, paper_configs()))


def test_a_changed_model_is_counted_and_not_looked_up():
    names = {"method": "sac", "task": "cheetah_run", "scale": "paper"}
    paper, doubled = (workload(compose(names | {"replay.batch_size": rows})) for rows in (32, 64))
    assert (doubled.flops, doubled.record_bytes) == (2 * paper.flops, 84 * 84 * 3 + 6 * 4 + 4 + 3)


def test_the_notebook_runs_the_command(tmp_path):
    source = Path(__file__).parents[1] / "notebooks/benchmark.ipynb"
    settings = "overrides=replay.batch_size=2 replay.batch_length=4"
    words = ["notebook", source, "out.ipynb", "methods=dreamer_cdp", settings, "seconds=0.01"]
    subprocess.run([sys.executable, "-m", "undistracted", *words], cwd=tmp_path, check=True)
    table, *captions, figure = (
        x.data for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells[-2:] for x in cell.outputs if "data" in x
    )
    assert all(key in table["text/plain"] for key in ("update_seconds", "env_step_seconds", "share_of_matrix_peak"))
    assert "batch 2x4" in str(captions)
    assert "Seconds per update" in figure["text/html"]  # the form that an exported notebook shows
