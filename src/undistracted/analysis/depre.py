"""The figures and tables of the DePre paper, from a study's runs on the control tasks."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from undistracted.analysis import published
from undistracted.analysis.comparisons import are_rivals
from undistracted.analysis.figures import SOURCES, Figure, Item, NotRun, scale, stand_ins
from undistracted.analysis.plots import film_strips, learning_curves
from undistracted.analysis.study import SCENE, Study
from undistracted.analysis.style import label, scene_title, task_title
from undistracted.analysis.tables import Number, Row, Table, mark_best
from undistracted.envs.tasks import TASKS

ABLATIONS = ("depre_no_ltc", "depre_no_club", "depre_no_nce", "depre_no_rec")
FIGURES = {"standard": 4, "random": 5, "natural": 7}
RETURNS = "Returns are the final policy's, without exploration; ± is the sample standard deviation over seeds."


def control_runs(study: Study) -> pd.DataFrame:
    return study.runs[study.runs.task.isin([name for name, task in TASKS.items() if task.has_backgrounds])]


def curves_figure(study: Study, background: str) -> Item:
    runs = control_runs(study)
    runs = runs[(runs.background == background) & ~runs.variant.isin(ABLATIONS)]
    note = "" if background == "standard" else "Test clips are never shown in training."
    return learning_curves(study, runs, f"Figure {FIGURES[background]}. {background.title()} backgrounds", note)


def other_tasks(study: Study) -> Item | None:
    """Those that neither paper has: Gymnasium's."""
    runs = study.runs.drop(control_runs(study).index).query("task != 'crafter'")
    return learning_curves(study, runs, "Other tasks") if len(runs) else None


def reconstructions(study: Study, number: int, task: str) -> Item:
    title, runs = f"Figure {number}. {task_title(task)} with random backgrounds", study.on(task, "random")
    if not (run := study.illustrated(runs := runs[runs.series == "depre"])):
        return NotRun(title)
    names = {"frame": "Frame", "reconstruction": "Reconstruction", "prediction": "One-step<br>prediction"}
    rows = [(name, run.pictures[kind]) for kind, name in names.items() if kind in run.pictures]
    note = (
        "DePre on an unseen clip, at true contrast. A reconstruction decodes the frame's own latent; a prediction "
        "decodes the transition model's output, from the frames and actions before it."
    ) + stand_ins(run.pictures)
    return Figure(title, scale(study, runs), note, film_strips(rows, [f"step {x}" for x in run.pictures["step"]]))


def table_1(study: Study) -> Table:
    runs, theirs, ours = control_runs(study), list[Row](), list[Row]()
    runs = runs[(runs.background != "standard") & ~runs.variant.isin(ABLATIONS)]
    names = [scene_title(*scene) for scene in published.CONTROL_COLUMNS]
    for method, cells in published.CONTROL.items():
        repeats = published.CONTROL_REPEATS.get(method, ())
        numbers = [Number(mean, 0, spread, "†" * (i in repeats)) for i, (mean, spread) in enumerate(cells)]
        theirs.append({"Method": label(method), "Source": "published", **dict(zip(names, numbers))})
    mark_best(theirs, names)
    runs = runs.assign(clips=[study.records[name].config.videos.source for name in runs.run])
    for (steps, clips), alike in runs.groupby(["env_steps", "clips"], sort=False):
        budget = f"{steps / 1e6:g}M" if steps >= 1e6 else f"{steps / 1000:g}k"
        source, rows = f"ours@{budget}" + f", {clips}" * (runs.clips.nunique() > 1), list[Row]()
        for _, own in alike.groupby("series", sort=False):
            results = {scene_title(*x): Number.of(seeds) for x, seeds in own.groupby(SCENE, sort=False).final_return}
            rows.append({"Method": study.label(own), "Source": source} | dict.fromkeys(names, Number(np.nan)) | results)
        mark_best(rows, [scene_title(*x) for x, own in alike.groupby(SCENE) if are_rivals(study, own)])
        ours += rows
    note = (
        f"{RETURNS} Ours are on unseen clips, after the steps that follow @. Published values are for 3 seeds and "
        "Kinetics, and their 1,000,000 steps may be decisions, each several of our steps. † repeats another cell of "
        "the paper's table (for TIA and TPC, in the mean), so it may be a misprint."
    )
    return Table("Table 1. Returns with natural and random backgrounds", scale(study, runs), note, ours + theirs)


def ablation_table(study: Study) -> Item:
    title, rows, shown = "Each of DePre's losses removed in turn", list[Row](), list[pd.DataFrame]()
    for scene, runs in control_runs(study).groupby(["task", "background"], sort=False):
        if runs.series.isin(ABLATIONS).any():
            shown.append(runs[runs.series.isin(["depre", *ABLATIONS, "sac"])])
            rows += _finals(study, scene, shown[-1])
    note = f"{RETURNS} The paper announces this ablation and omits it. SAC has none of the losses."
    return Table(title, scale(study, pd.concat(shown)), note, rows) if rows else NotRun(title)


def _finals(study: Study, scene: tuple[str, str], runs: pd.DataFrame) -> list[Row]:
    rows: list[Row] = [
        {"Task": scene_title(*scene), "Method": study.label(own), "Steps": Number(own.env_steps.max())}
        | {"Test return": Number.of(own.final_return), "On training clips": Number.of(own.train_clips_return)}
        | {"Each seed": ", ".join(f"{x:.0f}" for x in own.final_return.dropna())}
        for _, own in runs.groupby("series", sort=False)
    ]
    mark_best(rows, ["Test return"] * are_rivals(study, runs))
    return rows


def finals_table(study: Study) -> Item:
    """Every task but Crafter, with each seed."""
    title, runs = "Final returns on every other task", study.runs[study.runs.task != "crafter"]
    rows = [row for pair in runs.groupby(["task", "background"], sort=False) for row in _finals(study, *pair)]
    return Table(title, scale(study, runs), RETURNS, rows) if rows else NotRun(title)


def runs_table(study: Study) -> Item:
    """Every seed, with the diagnostics that tell learning from collapse."""
    columns = {
        "signal_to_noise": "Signal to noise",
        "effective_rank": "Effective rank",
        "nce_accuracy": "NCE accuracy",
        "same_episode/nce_accuracy": "Within an episode",
        "error_against_copying": "Error against copying",
    }
    runs, rows = control_runs(study), list[Row]()
    found = runs.set_index("run").combine_first(study.metrics.groupby("run").last()).reindex(columns=list(columns))
    for run in runs.itertuples():
        row: Row = {"Task": scene_title(run.task, run.background), "Method": study.label(runs[runs.run == run.run])}
        row |= {"Seed": Number(run.seed), "Steps": Number(run.env_steps), "Test return": Number(run.final_return)}
        rows.append(row | {name: Number(found.loc[run.run, key], 2) for key, name in columns.items()})
    note = (
        "A healthy latent has a signal-to-noise ratio above 1, a rank well above 1, and an error against copying "
        "below 1. If NCE is accurate only across episodes, it is recognising the video."
    )
    return Table("Every control run", scale(study, runs), note, rows) if rows else NotRun("Every control run")


def contact_sheet(*study_folders: Path) -> Item:
    """One frame of each split's first clips, from the first study that has any. It needs only the videos stage."""
    for folder in study_folders:
        if (path := folder / "videos/manifest.json").exists() and (manifests := json.loads(path.read_bytes())):
            frames = np.load(folder / "videos/frames.npz", allow_pickle=False)
            notes = [
                f"{len(m['train'])} training and {len(m['test'])} test clips at {m['image_size']} pixels, of "
                f"{SOURCES[m['source']]}; {len(m['skipped'])} skipped."
                for m in manifests
            ]
            plot = film_strips([(split.title(), frames[split]) for split in ("train", "test")])
            return Figure("Background clips", " ".join(notes), stand_ins(frames).strip(), plot)
    return NotRun("Background clips")
