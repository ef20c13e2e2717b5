"""Tidy tables, figures and tables, from made-up records."""

import io
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from fabricated import episode, invent, plan, record
from ruamel.yaml import YAML

from undistracted import load_study
from undistracted.analysis import (
    aggregates,
    denoising,
    depre,
    dreamer_cdp,
    explorer,
    own_runs,
    provenance,
    published,
    report,
)
from undistracted.analysis.claims import CLAIMS
from undistracted.analysis.tables import Number, Table, csv, mark_best
from undistracted.analysis.verdicts import judged
from undistracted.runs import store
from undistracted.runs.folder import Records
from undistracted.schema import UserError

ROOT = Path(__file__).parents[1]


def study_of(root, name="a", variants=None, more=None, listed=(), **grid):
    own = {"scale": "workstation", "grids": {"all": {"seeds": [0, 1, 2], "variants": listed} | grid}}
    return plan(root, {"study": name, "variants": variants, "studies": {name: own | (more or {})}})


def build_report(folder, monkeypatch):
    monkeypatch.setattr(report, "save_images", lambda *_: None)
    monkeypatch.setattr("IPython.display.display", lambda *_: None)
    monkeypatch.setattr("undistracted.pipeline.enter_project", lambda: None)
    names = {}
    for cell in nbformat.read(ROOT / "notebooks/figures.ipynb", 4).cells:
        exec(cell.source if cell.cell_type == "code" else "", names)
        names["folder"] = folder
    return names["study"]


def test_cells_stay_text_and_numbers_stay_numbers():
    rows = [{"a": "=1+1", "b": "<b>x_y|z", "c": Number(-1.5, 1, 0.25)}, {"a": "\\input", "c": Number(1200.0)}]
    mark_best(rows, ["c"])
    made = Table("Table 7. T", "", "n", rows)
    assert csv(made.data).splitlines() == ["a,b,c,c std", "'=1+1,<b>x_y|z,-1.5,0.25", "\\input,,1200,"]
    assert "<b>x" not in made.html() and "<b>1,200</b>" in made.html()
    assert r"\<b>x_y\|z" in made.markdown()
    latex = made.latex("mine")
    assert all(x in latex for x in (r"x\_y", r"\textbf{1,200}", r"\label{tab:mine}", r"\caption{T.", r"\textbackslash"))


def test_flagged_cells_repeat_another():
    cells = [cell for row in published.CONTROL.values() for cell in row]
    repeated = {cell for cell in cells if cells.count(cell) > 1} - {(0, 0)}
    flagged = {published.CONTROL[name][i] for name, columns in published.CONTROL_REPEATS.items() for i in columns}
    assert flagged == repeated | {(237, 411), (237, 334)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    params = YAML().load(ROOT / "params.yaml") | {"study": "workstation"}
    params["studies"]["workstation"]["grids"]["more"] = {
        "tasks": ["hopper_hop-natural", "hopper_hop-random"],
        "variants": ["depre"],
        "seeds": [0],
    }
    folder, configs = plan(root, params)

    def add(name, *arguments, **changed):
        record(folder, name, replace(configs[name], **changed), *arguments)

    for seed, (unlocked, test) in enumerate([(0, 1000), (22, 0), (22, 0)]):
        add(f"crafter-dreamer_cdp-{seed}", [episode(unlocked, 450_000, 9), episode(unlocked, 450_000, seed)])
        add(f"crafter-dreamer_v3-{seed}", [episode(0, 100, i) for i in range(60)], env_steps=6000)
        add(f"cartpole_swingup-natural-depre-{seed}", (), {"test": [test, test], "train": [5, 9]}, [(40_004, [seed])])
        add(f"cartpole_swingup-natural-depre_no_rec-{seed}", (), {"test": [100]})
    for background, value in (("natural", 900), ("random", 100)):
        add(f"hopper_hop-{background}-depre-0", (), {"test": [value]}, [(40_000, [1])])
    return load_study(folder)


def test_the_tidy_tables(study):
    for table in (study.runs, study.episodes, study.metrics, study.evaluations):
        assert {"task", "background", "variant", "seed"} < set(table)
    run = study.runs.set_index("run").loc["crafter-dreamer_cdp-1"]
    assert [run.env_steps, run.score, run.final_return] == pytest.approx([10**6, 100, 1])
    assert list(study.episodes.query("run == 'crafter-dreamer_cdp-1'").env_steps) == [450_000, 900_000]
    played = study.evaluations.query("run == 'cartpole_swingup-natural-depre-1'")
    assert played[["env_steps", "split", "final", "return"]].to_numpy().tolist() == [
        [40_000, "test", False, 1],
        *[[10**6, "test", True, 0]] * 2,
        *([10**6, "train", True, x] for x in (5, 9)),
    ]
    assert len(study.runs) + len(study.missing) == 30 + 117 + 15 + 12 + 6 + 2


def test_a_study_that_the_first_release_gathered_opens():
    """One run of its recorded study. Never regenerate this folder."""
    study = load_study(ROOT / "tests/fixtures/study_format_1")
    assert list(depre.finals_table(study).cells.iloc[0, 1:5]) == ["DePre", "400,000", "157", "152"]
    assert (len(study.episodes), len(study.metrics), len(study.test_returns)) == (400, 40, 10)
    assert "sac.shift" in set(provenance.departures(study).cells.Setting)


def test_crafter_tables_and_curves(study):
    rows = dreamer_cdp.table_2(study).cells.set_index("Method")
    assert list(rows.loc["Dreamer-CDP"][:4]) == ["16.2 ± 2.1", "9.8 ± 0.4", "66.7 ± 47.1", "1.0 ± 0.8"]
    assert rows.loc["MuDreamer (reimplemented)", "Our score (%)"] == "–"
    uses = dreamer_cdp.table_1(study).cells.iloc[:, 1:].eq("yes").astype(int).to_numpy().tolist()
    assert uses == [[0, 1, 1, 1], [1, 1, 1, 0], [1, 1, 0, 1], [1, 1, 1, 1]]
    short = dreamer_cdp.all_curves(study).data.query("series == 'DreamerV3'")  # beside far longer runs
    assert list(short.iloc[-1][["Environment steps", "mean"]]) == [6000, 54.5]


def test_control_tables_have_every_task_and_background_apart(study):
    table_1 = depre.table_1(study)
    ours = table_1.cells.set_index(["Method", "Source"]).loc["DePre", "ours@1M"]
    wanted = ["Cartpole Swingup, natural", "Cheetah Run, natural", "Hopper Hop, natural", "Hopper Hop, random"]
    assert list(ours[wanted]) == ["333 ± 577", "–", "900", "100"]
    assert table_1.scale.endswith("1 to 3 seeds. Not the paper's protocol; DMC-GB videos, not Kinetics.")
    assert list(depre.ablation_table(study).cells.iloc[0, 2:]) == ["1,000,000", "333 ± 577", "7 ± 0", "1000, 0, 0"]
    curves = depre.curves_figure(study, "natural").data
    assert list(curves["mean"]) == pytest.approx([1, 333.33, 1, 900], abs=0.01)
    report.write_summary(study)
    assert (
        '"hopper_hop-random": {\n    "depre": {\n      "return": 100.0' in (study.folder / "metrics.json").read_text()
    )


def test_departures_and_steps_are_each_runs_own(study):
    rows = provenance.departures(study).cells.query("Setting == 'objectives.cdp.units' or Setting == 'sac.shift'")
    assert rows[["Tasks", "Variants"]].to_numpy().tolist() == [
        ["Crafter", "Dreamer-CDP"],
        ["Cartpole Swingup, natural; Hopper Hop, natural; Hopper Hop, random", "all"],
    ]
    assert set(depre.runs_table(study).cells.Steps) == {"1,000,000"}


def test_the_explorer_lists_only_real_differences(study):
    picked = explorer.pick(study, "crafter", "dreamer_v3 dreamer_cdp")
    first, second = explorer.config_differences(study, picked).cells["Its own settings"]
    assert "with objectives.cdp" in second and "optimizer.rates.encoder = 5e-05 (not 0.001)" in second
    assert not any(key in first + second for key in ("network.deter", "seed"))


def test_a_run_with_other_settings_or_code_than_the_plan_is_stale(tmp_path, monkeypatch):
    folder, configs = study_of(tmp_path, tasks=["crafter"], listed=["dreamer_cdp"], seeds=[0, 1])
    record(folder, "crafter-dreamer_cdp-0", configs["crafter-dreamer_cdp-0"], [episode(1)])
    record(folder, "crafter-dreamer_cdp-1", configs["crafter-dreamer_cdp-1"], info={"code_hash": "other"})
    assert list(load_study(folder).missing.reason) == ["stale: its code changed"]
    study_of(tmp_path, tasks=["crafter"], listed=["dreamer_cdp"], seeds=[0], set={"losses.dyn": 2})
    study = load_study(folder)
    assert (len(study.runs), provenance.notices(study)) == (0, ["crafter-dreamer_cdp-0: stale: losses.dyn changed"])
    build_report(folder, monkeypatch)  # with no run at all
    assert "stale: losses.dyn changed" in (folder / "index.html").read_text("utf-8")


def test_an_included_run_stays_when_it_is_kept_is_named_when_it_is_missing_and_carries_its_studys_name(tmp_path):
    folder, configs = study_of(tmp_path, "old", tasks=["cup_catch"], listed=["sac"], seeds=[0, 1])
    record(folder, name := "cup_catch-sac-0", configs[name])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "code_hash", lambda _: "after a harmless edit")
        store.keep(Records(folder / "runs" / name), "it changed")
    folder, _ = study_of(tmp_path, more={"include": ["old"]}, tasks=["walker_walk"], listed=["sac"], seeds=[0])
    study = load_study(folder)
    assert list(study.runs.run) == [f"old/{name}"]
    assert provenance.notices(study) == ["walker_walk-sac-0, old/cup_catch-sac-1: not trained"]
    assert study.looks["sac"].label == "SAC (a, old)"


def test_runs_behind_other_clips_are_not_ranked_and_each_row_names_its_own_study(tmp_path):
    more, tasks = {"videos": {"source": "dmc_gb"}}, ["cartpole_swingup-natural", "cartpole_swingup-standard"]
    invent(*study_of(tmp_path, "old", more=more, tasks=tasks, listed=["sac"], seeds=[0]))
    invent(*study_of(tmp_path, "older", tasks=tasks[1:], listed=["tia"], seeds=[0]))
    folder, configs = study_of(tmp_path, more={"include": ["old", "older"]}, tasks=tasks[:1], listed=["tia"], seeds=[0])
    invent(folder, configs)
    study = load_study(folder)
    ours = depre.table_1(study).rows[:2]
    assert [(x["Method"], x["Source"]) for x in ours] == [("TIA", "ours@1M, samples"), ("SAC (old)", "ours@1M, dmc_gb")]
    assert not any(getattr(cell, "best", False) for row in ours for cell in row.values())
    for table, column in ((depre.finals_table(study), "Test return"), (denoising.robustness_table(study), "Camera")):
        assert [row["Method"] for row in table.rows] == ["TIA", "SAC (old)", "SAC (old)", "TIA (older)"]
        assert [sum(row[column].best for row in rows) for rows in (table.rows[:2], table.rows[2:])] == [0, 1]
    assert "These are not comparable: they differ in clips" in report.findings(study)[0]


def test_a_run_is_never_shown_with_the_evaluation_of_the_one_that_it_replaced(tmp_path):
    folder, configs = study_of(tmp_path, tasks=["cup_catch"], listed=["sac"], seeds=[0])
    ((name, config),) = configs.items()
    record(folder, name, config, returns={"test": [8]})
    run, evaluation = folder / "runs" / name, folder / "evaluation" / name
    run.symlink_to(run.rename(tmp_path / "run"))
    evaluation.symlink_to(evaluation.rename(tmp_path / "run-key"))
    assert list(load_study(folder).runs.final_return) == [8]
    run.unlink()
    run.symlink_to((tmp_path / "run").rename(tmp_path / "run-1"))
    assert load_study(folder).runs.final_return.isna().all()


def test_seeds_with_other_settings_are_not_one_variant(tmp_path):
    def with_second(settings):
        grid = {"tasks": ["crafter"], "variants": ["dreamer_cdp"]}
        return study_of(
            tmp_path, more={"grids": {"a": grid | {"seeds": [0]}, "b": grid | {"seeds": [1], "set": settings}}}
        )

    assert len(with_second({"runtime.threads": 2})[1]) == 2
    for key in ("env_steps", "losses.dyn"):
        with pytest.raises(UserError, match=f"seeds 0 and 1 of dreamer_cdp on crafter differ in {key}"):
            with_second({key: 1000})


def test_own_runs_meet_an_included_baseline_at_equal_steps(tmp_path):
    folder, configs = study_of(tmp_path, "old", tasks=["crafter"], listed=["dreamer_cdp"])
    for name, config in configs.items():
        record(folder, name, config, [episode(5 + config.seed, 300_000), episode(22, 700_000)])
    variants = {"w": {"base": "dreamer_cdp", "sweep": {"objectives.cdp.scale": [50, 500]}}}
    more, listed = {"include": ["old"], "baseline": "dreamer_cdp"}, ["w"]
    folder, configs = study_of(
        tmp_path, "a", variants, more, tasks=["crafter"], listed=listed, set={"env_steps": 300_000}
    )
    for name, config in configs.items():
        record(folder, name, config, [episode(22 if "500" in name else 5 + config.seed, 300_000)])
    study = load_study(folder)
    items = own_runs.section(study)
    rows = items["own_runs"].cells
    assert rows[["Variant", "Baseline", "Steps", "Verdict"]].to_numpy().tolist() == [
        ["w = 50", "Dreamer-CDP (old)", "300,000", "undecided"],
        ["w = 500", "Dreamer-CDP (old)", "300,000", "better"],
    ]
    assert rows.Result[0] == rows["Its result"][0]
    assert {"Result std", "Difference half-width"} < set(items["own_runs"].data) - {"Difference std"}
    assert items["own_curves_1"].data["Environment steps"].max() == 300_000
    sweep = items["sweep_1"].data
    assert list(sweep["objectives.cdp.scale"]) == [50, 500] and sweep["mean"].iloc[1] == pytest.approx(100)
    assert len({look.colour for look in study.looks.values()}) == 3


def test_the_whole_report_of_a_made_up_paper_study(tmp_path, monkeypatch):
    params = YAML().load(ROOT / "params.yaml") | {"study": "paper"}
    folder, configs = plan(tmp_path, params)
    invent(folder, configs, points=2, episodes=4)
    study = build_report(folder, monkeypatch)
    words = {claim.text: verdict.word for _, claim, verdict in judged(study)}
    assert {words[claim.text] for paper in ("Dreamer-CDP", "DePre") for claim in CLAIMS[paper]} <= {
        "holds",
        "fails",
        "undecided",
    }
    assert words["Behind videos Dreamer-CDP beats DePre"] == "not comparable"  # their papers' frames differ in size
    returns = study.runs.query("variant == 'tia' and background == 'natural'").final_return
    means = pd.read_csv(folder / "figures/iqm_natural.csv", index_col="series")
    assert len(means) == 13 and means.loc["TIA", "iqm"] == pytest.approx(np.sort(returns)[4:-4].mean())
    profile = aggregates.figures(study)["profile_natural"].data.query("series == 'TIA' and `Test return` == 500")
    assert profile["mean"].item() == pytest.approx((returns > 500).mean())
    numbers = pd.read_csv(io.StringIO((folder / "tables/depre_table_1.csv").read_text("utf-8-sig"))).iloc[:, 2:]
    assert all(map(pd.api.types.is_numeric_dtype, numbers.dtypes))
    assert "The paper&#39;s settings" in (folder / "index.html").read_text("utf-8")
    if shutil.which("pdflatex"):
        tables = "".join(rf"\input{{{x.name}}}\clearpage" for x in (folder / "tables").glob("[cd][de]p*.tex"))
        document = (
            rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{tables}\end{{document}}"
        )
        subprocess.run(["pdflatex", "-halt-on-error", document], cwd=folder / "tables", check=True, input=b"")


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("analysis.report, undistracted.analysis.verdicts, undistracted.pipeline", "torch"),
        (
            "evaluation.final, undistracted.training.loop, undistracted.cli",
            "plotly dvc papermill undistracted.analysis",
        ),
        ("agents", "hydra gymnasium undistracted.training"),
    ],
)
def test_imports_point_one_way(modules, absent):
    code = f"import sys, undistracted.{modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not set(absent.split()) & set(loaded)
