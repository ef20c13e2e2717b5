"""Scores, statistics and tables against values worked out by hand."""

import itertools
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from undistracted.analysis import depre, dreamer_cdp, explorer, published, verdicts
from undistracted.analysis.claims import CLAIMS, Arm, Claim, Exceeds
from undistracted.analysis.crafter_scores import ACHIEVEMENTS
from undistracted.analysis.statistics import estimate, interval, welch
from undistracted.analysis.study import Study
from undistracted.analysis.style import SPARE_COLOURS, colour
from undistracted.analysis.tables import table
from undistracted.cli import main
from undistracted.compose import choices
from undistracted.files import write_json
from undistracted.pipeline.params import expand, read_params
from undistracted.pipeline.plan import write_plan
from undistracted.runs.folder import read_config, write_config


def episode(unlocked, length=100, reward=1.0):
    return {"length": length, "reward": reward} | {
        f"achievement_{name}": 3 * (i < unlocked) for i, name in enumerate(ACHIEVEMENTS)
    }


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def score(tmp_path, capsys):
    def run(*texts, options=()):
        paths = [tmp_path / f"{i}.jsonl" for i in range(len(texts))]
        for path, text in zip(paths, texts):
            path.write_bytes(text.encode())
        main(["score", *map(str, paths), "--json", *options])
        return json.loads(capsys.readouterr().out)

    return run


def test_the_achievements_are_crafters():
    import crafter

    assert sorted(ACHIEVEMENTS) == sorted(crafter.constants.achievements)


def test_seeds_are_scored_apart_and_the_episode_across_the_budget_is_left_out(score):
    first, second = lines([episode(22), episode(11), episode(0)]), lines([episode(0), episode(0)])
    expected = (101 * 51) ** 0.5 - 1  # eleven achievements at 100% and eleven at 50%
    result = score(first, second, options=["--budget", "299"])
    assert result["scores"] == pytest.approx([expected, 0])
    assert (result["score_mean"], result["score_std"]) == pytest.approx((expected / 2, expected / 2))


def test_logs_as_others_write_them(score):
    clean = lines([episode(3), episode(5)])
    untidy = "\ufeff" + lines([episode(3) | {"note": "x"}]).replace("\n", "\r\n\r\n") + lines([episode(5)])
    assert score(untidy + '{"length": 1') == score(clean) == score(clean.rstrip())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no episode"),
        (lines([{"length": 1, "reward": 0}]), "not a Crafter log"),
        (lines([episode(1), {"length": 1, "reward": 0}]), "episode 2: 'achievement_"),
        ("length,reward\n", "line 1: expected one JSON object"),
    ],
)
def test_a_wrong_log_is_named(score, text, message):
    with pytest.raises(SystemExit, match=message):
        score(text)


def test_welch_and_the_interval():
    test = welch([1, 2, 3], [4, 5, 6])  # t = -3.674 with 4 degrees of freedom
    assert (test.difference, test.p, test.high) == pytest.approx((-3, 0.02131, -3 + 2.776 * (2 / 3) ** 0.5), rel=1e-3)
    assert welch([1], [2, 3]) is None
    half = interval(pd.DataFrame([[1, 2, 3], [1, np.nan, np.nan]]))
    assert half[0] == pytest.approx(4.303 / 3**0.5, rel=1e-3)
    assert np.isnan(half[1])


def test_cells_stay_text():
    made = table("T", "n", [{"a": "=1+1", "b": "<b>x_y|z", "c": "-1.5"}])
    assert made.csv().splitlines()[1] == "'=1+1,<b>x_y|z,-1.5,n"
    assert "<b>x" not in made.html()
    assert r"\<b>x_y\|z" in made.markdown()
    assert r"x\_y" in made.latex()


def test_flagged_cells_repeat_another():
    cells = [cell for row in published.CONTROL.values() for cell in row]
    repeated = {cell for cell in cells if cells.count(cell) > 1} - {(0, 0)}
    flagged = {published.CONTROL[name][i] for name, columns in published.CONTROL_REPEATS.items() for i in columns}
    assert flagged == repeated | {(237, 411), (237, 334)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The workstation plan, with made-up records for a few of its runs."""
    root = tmp_path_factory.mktemp("study")
    params = (Path(__file__).parents[1] / "params.yaml").read_text().replace("study: *quick", "study: *workstation")
    (root / "params.yaml").write_text(params)
    write_plan(root / "params.yaml", root)
    folder = root / "workstation"

    def record(name, episodes=(), returns=None, **changed):
        run, evaluation = folder / "runs" / name, folder / "evaluation" / name
        run.mkdir(parents=True)
        evaluation.mkdir(parents=True)
        write_config(run / "config.yaml", replace(read_config(folder / "plan" / f"{name}.yaml"), **changed))
        write_json(run / "run.json", {"format": 1})
        (run / "stats.jsonl").write_text(lines(episodes))
        curve = [{"env_steps": 20_000, "split": split, "returns": x} for split, x in (returns or {}).items()]
        (run / "evaluations.jsonl").write_text(lines(curve))
        write_json(evaluation / "evaluation.json", {"returns": returns or {}})

    for seed, (unlocked, test) in enumerate([(0, 1000), (22, 0), (22, 0)]):
        record(f"crafter-dreamer_cdp-{seed}", [episode(unlocked, 450_000, 9), episode(unlocked, 450_000, seed)])
        record(f"crafter-dreamer_v3-{seed}", [episode(0)])
        record(f"cartpole_swingup-natural-depre-{seed}", returns={"test": [test, test], "train": [5, 9]})
        record(f"cartpole_swingup-natural-sac-{seed}", returns={"test": [100 + 2 * seed]})
        record(f"cartpole_swingup-standard-dreamer_v1-{seed}", returns={"test": [seed]}, env_steps=5)
    return Study(folder)


def test_crafter_tables(study):
    rows = dreamer_cdp.table_2(study).cells.set_index("Method")
    ours = rows.loc["Dreamer-CDP"]
    assert list(ours[:4]) == ["16.2 ± 2.1", "9.8 ± 0.4", "66.7 ± 47.1", "1.0 ± 0.8"]
    assert ours["Our t-test against DreamerV3"].startswith("p = 0.18; difference 66.7")  # t = 2, 2 degrees of freedom
    assert rows.loc["MuDreamer (reimplemented)", "Our score (%)"] == "not run"
    uses = dreamer_cdp.table_1(study).cells.iloc[:, 1:].eq("yes").astype(int).to_numpy().tolist()
    assert uses == [[0, 1, 1, 1], [1, 1, 1, 0], [1, 1, 0, 1], [1, 1, 1, 1]]


def test_control_tables_and_curves(study):
    table_1 = depre.table_1(study)
    ours = table_1.cells.set_index(["Method", "Source"]).loc["DePre", "ours"]
    assert (ours["Cartpole Swingup, natural"], ours["Cheetah Run, natural"]) == ("333 ± 577", "not run")
    assert "seeds 0, 1, 2; stand-in videos, not Kinetics. Not the paper's protocol." in table_1.note
    uneven = [run for run in study.runs if run.variant != "sac" or run.config.seed == 0]
    assert "seeds 0, 1, 2 (fewer for some variants);" in study.scale(uneven)
    assert list(depre.ablation_table(study).cells.iloc[0, 2:]) == ["333 ± 577", "7 ± 0", "1000, 0, 0"]
    band, line = (trace for trace in depre.curves_figure(study, "natural").data if trace.name == "DePre")
    assert (*line.y, *band.y) == pytest.approx([333.3, 333.3 + 1434.2, 333.3 - 1434.2], abs=0.2)


def test_the_explorer_names_every_line_and_lists_only_real_differences(study):
    picked = explorer.pick(study, "crafter", "dreamer_v3 dreamer_cdp")
    assert [trace.name for trace in explorer.returns(study, picked).data if trace.showlegend] == [
        "DreamerV3",
        "Dreamer-CDP",
    ]
    keys = set(explorer.config_differences(picked).cells.Setting)
    assert {"optimizer.rates.encoder", "objectives.cdp.scale"} < keys
    assert not {"network.deter", "seed"} & keys


def test_a_run_that_finished_no_episode_has_an_empty_curve(study):
    lines = explorer.returns(study, explorer.pick(study, "cartpole_swingup-natural", "sac")).data
    assert [(trace.name, len(trace.y)) for trace in lines if trace.showlegend] == [("SAC", 0)]


def test_few_seeds_get_welch_and_many_a_bootstrap_of_interquartile_means():
    assert estimate([1], [2, 4]) == (-2, -np.inf, np.inf, None)
    assert estimate([1, 2, 3], [4, 5, 6])[:3] == welch([1, 2, 3], [4, 5, 6])[:3]
    many = estimate([0, 4, 5, 6, 1000], [4] * 5)
    assert (many.difference, many.improvement) == (1, (3 + 0.5) / 5)
    resamples = np.sort(list(itertools.product([0, 4, 5, 6, 1000], repeat=5)))[:, 1:4].mean(1) - 4  # every one
    assert np.quantile(resamples, 0.02) <= many.low <= np.quantile(resamples, 0.03)
    assert np.quantile(resamples, 0.97) <= many.high <= np.quantile(resamples, 0.98)


def test_verdicts(study):
    def verdict(*comparisons):
        return verdicts.judge(study, Claim("", "", [Exceeds(*x) for x in comparisons]))[0]

    depre, sac, tia = (Arm(method, "cartpole_swingup", "natural") for method in ("depre", "sac", "tia"))
    assert [verdict((sac, x)) for x in (90, 101, 110)] == ["holds", "undecided", "fails"]  # SAC has 102 ± 5
    assert verdict((sac, 105, 0.1)) == "holds"
    assert verdict((depre, sac)) == "undecided"
    assert verdict((tia, sac)) == "not run"
    assert verdict((sac, 90), (sac, tia)) == "undecided"
    assert verdict((sac, 90), (sac, tia), (sac, 110)) == "fails"
    assert verdict((sac, Arm("dreamer_v1", "cartpole_swingup"))) == "not run"  # their budgets differ
    row = verdicts.verdicts(study).cells.set_index("Claim").loc["Behind videos DePre beats plain SAC"]
    assert all(
        text in row["Ours, by seed"] for text in ("1000, 0, 0", "100, 102, 104", "Difference 231 (-1203 to 1666)")
    )


def test_the_paper_study_decides_every_claim_and_each_method_has_its_own_colour(tmp_path):
    params = (Path(__file__).parents[1] / "params.yaml").read_text().replace("study: *quick", "study: *paper")
    (tmp_path / "params.yaml").write_text(params)
    planned = {
        (x.variant, x.config.task, x.config.background) for x in expand(read_params(tmp_path / "params.yaml")).values()
    }
    sides = [side for claims in CLAIMS.values() for claim in claims for x in claim.comparisons for side in x[:2]]
    assert {side[:3] for side in sides if isinstance(side, Arm)} <= planned
    assert len({colour(method) for method in choices("method")} - set(SPARE_COLOURS)) == len(choices("method"))


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("analysis.report, undistracted.analysis.verdicts, undistracted.pipeline", "torch"),
        ("evaluation, undistracted.training.loop, undistracted.cli", "plotly dvc papermill undistracted.analysis"),
        ("agents", "hydra gymnasium undistracted.training"),
    ],
)
def test_imports_point_one_way(modules, absent):
    code = f"import sys, undistracted.{modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not set(absent.split()) & set(loaded)
