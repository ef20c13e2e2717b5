"""The figures and tables of the DePre paper, from a study's runs on the control tasks."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from undistracted.analysis import published
from undistracted.analysis.plots import add_curve, film_strips
from undistracted.analysis.statistics import interval
from undistracted.analysis.study import SOURCES, Study, StudyRun, illustrated
from undistracted.analysis.style import finish, label
from undistracted.analysis.tables import NOT_RUN, Table, table

TASKS = [task for task, background in published.CONTROL_COLUMNS if background == "natural"]
ABLATIONS = ("depre_no_ltc", "depre_no_club", "depre_no_nce", "depre_no_rec")
FIGURES = {"standard": 4, "random": 5, "natural": 7}
RETURNS = "Returns are the final policy's, without exploration; ± is the sample standard deviation over seeds."


def _title(task: str) -> str:
    return task.replace("_", " ").title()


def scene_title(task: str, background: str) -> str:
    return f"{_title(task)}, {background}"


def fullest_task(study: Study, background: str) -> str:
    """The task on which the most variants were run with this background; cartpole wins a tie."""
    return max(TASKS, key=lambda task: (len(study.by_variant(task, background)), task == "cartpole_swingup"))


def _runs(study: Study) -> list[StudyRun]:
    return [run for run in study.runs if run.config.task in TASKS]


def finals_of(runs: list[StudyRun], split: str = "test") -> list[float]:
    """The mean return of each run that has been evaluated on this split."""
    return [np.mean(x) for run in runs if (x := run.evaluation.get("returns", {}).get(split))]


def _cell(runs: list[StudyRun], split: str = "test") -> str:
    if not (finals := finals_of(runs, split)):
        return "–" if runs else NOT_RUN
    return f"{np.mean(finals):.0f}" + (f" ± {np.std(finals, ddof=1):.0f}" if len(finals) > 1 else "")


def progress_of(runs: list[StudyRun]) -> pd.DataFrame:
    """Test returns during training, by step and seed."""
    lines = [{e["env_steps"]: np.mean(e["returns"]) for e in run.evaluations if e["split"] == "test"} for run in runs]
    return pd.DataFrame(lines, dtype=float).T.sort_index()


def results(study: Study) -> pd.DataFrame:
    """One row per evaluated run."""
    rows = [
        (f"{run.config.task}-{run.config.background}", run.variant, run.config.seed, run.config.env_steps, final)
        for run in _runs(study)
        for final in finals_of([run])
    ]
    return pd.DataFrame(rows, columns=["task", "variant", "seed", "env_steps", "return"])


def curves(study: Study) -> pd.DataFrame:
    rows = [
        (f"{task}-{background}", variant, step, mean)
        for task, background in product(TASKS, FIGURES)
        for variant, runs in study.by_variant(task, background).items()
        for step, mean in progress_of(runs).mean(axis=1).items()
    ]
    return pd.DataFrame(rows, columns=["task", "variant", "env_steps", "return"])


def curves_figure(study: Study, background: str) -> go.Figure:
    """Figure 4, 5 or 7: a panel for each task that was run with this background, or else for each of the paper's."""
    groups = {task: study.by_variant(task, background) for task in TASKS}
    tasks = [t for t in TASKS if background != "random" or (t, background) in published.CONTROL_COLUMNS or groups[t]]
    missing = [_title(task) for task in tasks if not groups[task] and any(groups.values())]
    tasks = [task for task in tasks if _title(task) not in missing]
    columns = min(3, len(tasks))
    rows, shown = -(-len(tasks) // columns), list[StudyRun]()
    figure = make_subplots(rows, columns, subplot_titles=list(map(_title, tasks)), vertical_spacing=0.22)
    for i, task in enumerate(tasks):
        where = {"row": i // columns + 1, "col": i % columns + 1}
        compared = {variant: runs for variant, runs in groups[task].items() if variant not in ABLATIONS}
        for variant, runs in compared.items():
            seeds = progress_of(runs)
            add_curve(figure, variant, seeds.mean(axis=1), interval(seeds), **where)
            shown += runs
        if not compared:
            figure.add_scatter(x=[0], y=[0], mode="text", text=[NOT_RUN], showlegend=False, **where)
            figure.update_xaxes(showticklabels=False, ticks="", range=[-1, 1], **where)
            figure.update_yaxes(showticklabels=False, ticks="", range=[-1, 1], **where)
    figure.update_annotations(font_size=13).update_layout(showlegend=True)
    figure.update_xaxes(rangemode="tozero").update_xaxes(title="Environment steps", row=rows)
    figure.update_yaxes(rangemode="tozero").update_yaxes(title="Test return", col=1)
    note = f"{study.scale(shown)} Means over seeds, and from two seeds on their 95% intervals."
    note += "" if background == "standard" else " Test clips are never shown in training."
    note += f" Not run: {', '.join(missing)}." if missing else ""
    figure.update_layout(legend_tracegroupgap=0)
    return finish(figure, f"Figure {FIGURES[background]}. {background.title()} backgrounds", note, 280 + 160 * rows)


def reconstructions(study: Study, title: str, task: str, background: str) -> go.Figure:
    runs = illustrated(study.by_variant(task, background).get("depre", []))
    pictures = runs[0].pictures if runs else {}
    names = {"frame": "Frame", "reconstruction": "Reconstruction", "prediction": "One-step<br>prediction"}
    rows = [(name, pictures.get(kind, NOT_RUN)) for kind, name in names.items()]
    note = (
        f"{study.scale(runs)} DePre on an unseen clip, at true contrast. A reconstruction decodes the frame's own "
        "latent; a prediction decodes the transition model's output, from the frames and actions before it."
    )
    figure = film_strips(rows, [f"step {step}" for step in pictures.get("step", [])])
    return finish(figure, f"{title}{_title(task)} with {background} backgrounds", note, 450)


def table_1(study: Study) -> Table:
    names = [scene_title(task, background) for task, background in published.CONTROL_COLUMNS]
    groups = [study.by_variant(*column) for column in published.CONTROL_COLUMNS]
    rows, shown = [], list[StudyRun]()
    for method, cells in published.CONTROL.items():
        repeats = published.CONTROL_REPEATS.get(method, ())
        texts = [f"{mean} ± {spread}" + " †" * (i in repeats) for i, (mean, spread) in enumerate(cells)]
        rows.append({"Method": method, "Source": "published"} | dict(zip(names, texts)))
    for variant in dict.fromkeys(["depre", *(v for group in groups for v in group if v not in ABLATIONS)]):
        own = [group.get(variant, []) for group in groups]
        rows.append({"Method": label(variant), "Source": "ours"} | dict(zip(names, map(_cell, own))))
        shown += [run for runs in own for run in runs]
    note = (
        f"{study.scale(shown)} {RETURNS} Ours are on unseen clips. Published values are for 3 seeds and Kinetics, "
        "and their 1,000,000 steps may be decisions, each several of our steps. † repeats another cell of the "
        "paper's table (for TIA and TPC, in the mean), so it may be a misprint."
    )
    return table("Table 1. Returns with natural and random backgrounds", note, rows)


def ablation_table(study: Study) -> Table:
    rows, shown = [], list[StudyRun]()
    scenes = [scene for scene in product(TASKS, FIGURES) if study.by_variant(*scene).keys() & ABLATIONS]
    for task, background in scenes or [("cartpole_swingup", "natural")]:
        for variant in ("depre", *ABLATIONS, "sac"):
            runs = study.by_variant(task, background).get(variant, [])
            rows.append(
                {"Task": scene_title(task, background), "Method": label(variant)}
                | {"Test return": _cell(runs), "On training clips": _cell(runs, "train")}
                | {"Each seed": ", ".join(f"{x:.0f}" for x in finals_of(runs)) or "–"}
            )
            shown += runs
    note = f"{study.scale(shown)} {RETURNS} The paper announces this ablation and omits it. SAC has none of the losses."
    return table("Ablation. Each of DePre's losses removed in turn", note, rows)


def runs_table(study: Study) -> Table:
    """Every seed, with the diagnostics that tell learning from collapse."""
    columns = {
        "signal_to_noise": "Signal to noise",
        "effective_rank": "Effective rank",
        "nce_accuracy": "NCE accuracy",
        "same_episode/nce_accuracy": "Within an episode",
        "error_against_copying": "Error against copying",
    }
    rows = []
    for run in _runs(study):
        found = (run.metrics[-1] if run.metrics else {}) | run.evaluation.get("diagnostics", {})
        rows.append(
            {"Task": scene_title(run.config.task, run.config.background), "Method": label(run.variant)}
            | {"Seed": str(run.config.seed), "Test return": _cell([run]), "On training clips": _cell([run], "train")}
            | {name: f"{found[key]:.2f}" if key in found else "–" for key, name in columns.items()}
            | {"Minutes": f"{run.info['wall_seconds'] / 60:.1f}"}
        )
    note = (
        f"{study.scale(_runs(study))} A healthy latent has a signal-to-noise ratio above 1, a rank well above 1, and "
        "an error against copying below 1. If NCE is accurate only across episodes, it is recognising the video."
    )
    return table("Every control run", note, rows)


def contact_sheet(study_folder: Path) -> go.Figure:
    """One frame of each split's first clips. It needs only the videos stage."""
    manifests = json.loads((study_folder / "videos/manifest.json").read_bytes())
    frames = np.load(study_folder / "videos/frames.npz", allow_pickle=False)
    rows = [(split.title(), frames.get(split, "no run has a video background")) for split in ("train", "test")]
    notes = [
        f"Source: {SOURCES[m['source']]}. {len(m['train'])} training and {len(m['test'])} test clips at "
        f"{m['image_size']} pixels; {len(m['skipped'])} videos skipped."
        for m in manifests
    ]
    return finish(film_strips(rows), "Background clips", " ".join(notes), 300)
