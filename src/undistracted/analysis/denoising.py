"""What each method keeps of a frame on the control tasks: in pictures, as numbers, and under new distractions."""

import numpy as np
import pandas as pd

from undistracted.analysis.comparisons import are_rivals
from undistracted.analysis.depre import control_runs
from undistracted.analysis.figures import Figure, Item, NotRun, scale, stand_ins
from undistracted.analysis.plots import film_strips
from undistracted.analysis.study import Study, StudyRun
from undistracted.analysis.style import label, scene_title
from undistracted.analysis.tables import Number, Row, Table, mark_best
from undistracted.runs.folder import CONDITIONS

KINDS = {
    "depre": {"reconstruction": "reconstruction", "open_loop": "open loop"},
    "tia": {"task_layer": "task layer", "distractor_layer": "distractor layer", "mask": "task mask"},
    "iso_dream": {
        "controllable_layer": "controllable layer",
        "controllable_mask": "its mask",
        "noncontrollable_layer": "noncontrollable layer",
        "noncontrollable_mask": "its mask",
        "static_layer": "static layer",
    },
    "denoised_mdp": {"reconstruction": "reconstruction", "signal": "signal only"},
} | {method: {"open_loop": "open loop"} for method in ("dreamer_v1", "dreamer_v2", "vsg", "dreamer_v3", "dreamer_cdp")}
PROBES = {
    "probe_body": "Body (R²)",
    "probe_video": "Video (R²)",
    "probe_clip": "Clip named",
    "video_shift": "Video shift",
}


def _picture(run: StudyRun, kind: str) -> np.ndarray:
    """A layer is shown through its mask, since elsewhere it is never trained."""
    pictures = {key.removeprefix("clip_"): x for key, x in run.pictures.items() if key.startswith("clip_")}
    if "mask" in pictures:
        pictures |= {"task_mask": pictures["mask"], "distractor_mask": 255 - pictures["mask"]}
    if not kind.endswith("_layer"):
        return pictures[kind]
    return (pictures[kind] * (pictures[kind.replace("_layer", "_mask")] / 255)).astype(np.uint8)


def comparison(study: Study, runs: pd.DataFrame) -> Item:
    """Every method that decodes, on the start of one episode of random play of these runs' task."""
    title = f"What each method keeps: {scene_title(runs.task.iloc[0], runs.background.iloc[0])}"
    found = {method: study.illustrated(runs[runs.series == method]) for method in KINDS}
    if not (shown := {method: run for method, run in found.items() if run and "clip_open_loop" in run.pictures}):
        return NotRun(title)
    rows, frames = list[tuple[str, np.ndarray]](), np.empty(0)
    for method, run in shown.items():
        if not np.array_equal(frames, run.pictures["clip_frame"]):  # again only for other surroundings
            rows.append(("<b>Frame</b>", frames := run.pictures["clip_frame"]))
        rows += [(f"{label(method)}:<br>{name}", _picture(run, kind)) for kind, name in KINDS[method].items()]
    note = (
        "An open-loop row has seen decisions 0 to 4, and after them only the actions; the others see every frame. "
        "Layers are shown through their masks. A signal is decoded with the noise held at its first value."
    ) + stand_ins(*(run.pictures for run in shown.values()))
    plot = film_strips(rows, [f"decision {step}" for step in run.pictures["clip_step"]]).update_xaxes(side="top")
    return Figure(title, scale(study, runs[runs.series.isin(shown)]), note, plot)


def comparisons(study: Study) -> dict[str, Item]:
    """For each background, the task on which the most methods were run."""
    return {
        f"kept_{background}": comparison(study, runs[runs.task == runs.groupby("task").series.nunique().idxmax()])
        for background, runs in control_runs(study).groupby("background")
    }


def _rows(study: Study, runs: pd.DataFrame, columns: dict[str, str], digits: int) -> list[list[Row]]:
    """For each task and background, a row for each series."""
    return [
        [
            {"Task": scene_title(*scene), "Method": study.label(seeds), "Seeds": Number(len(seeds))}
            | {"Steps": Number(seeds.env_steps.max())}
            | {name: Number.of(seeds.get(key, []), digits) for key, name in columns.items()}
            for _, seeds in own.groupby("series", sort=False)
        ]
        for scene, own in runs.groupby(["task", "background"], sort=False)
    ]


def probes_table(study: Study, runs: pd.DataFrame | None = None) -> Item:
    title, runs = "Denoising as a number", study.runs if runs is None else runs
    if "probe_body" not in runs or (runs := runs[runs.probe_body.notna() & (runs.probe_segments >= 16)]).empty:
        return NotRun(title)
    note = (
        "From random play on unseen clips. Linear probes read the body's positions and velocities, and the video's "
        "colours on a 4×4 grid, from the actor's latent, and are scored on held-out segments. Another names which of "
        "12 stretches of video is playing; some may share a clip. The shift is how far the latent moves when only the "
        "video changes, over how far when only the motion does. A denoised latent has a body near 1, and the others "
        "near 0."
    )
    return Table(title, scale(study, runs), note, [row for rows in _rows(study, runs, PROBES, 2) for row in rows])


def robustness_table(study: Study) -> Item:
    title, played = "Returns under each distraction", study.evaluations
    means = played[played.split.isin(CONDITIONS)].groupby(["run", "split"])["return"].mean().unstack()
    if means.empty:
        return NotRun(title)
    runs, columns = (
        study.runs.join(means, "run", "inner"),
        {key: key.replace("_", " ").capitalize() for key in CONDITIONS},
    )
    groups = _rows(study, runs, columns, 0)
    for rows, (_, own) in zip(groups, runs.groupby(["task", "background"], sort=False)):
        mark_best(rows, list(columns.values()) * are_rivals(study, own))
    note = (
        "Each final policy plays up to 10 episodes under each; ± is the standard deviation over seeds. Colour and "
        "camera, at an intensity of 0.2, join the background that it trained with. An agent that trained without "
        "videos meets the stand-ins."
    )
    return Table(title, scale(study, runs), note, [row for rows in groups for row in rows])
