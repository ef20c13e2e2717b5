"""What each method keeps of a frame on the control tasks: in pictures, and as numbers."""

import numpy as np
import plotly.graph_objects as go

from undistracted.analysis.depre import FIGURES, TASKS, fullest_task, scene_title
from undistracted.analysis.plots import film_strips
from undistracted.analysis.study import Study, StudyRun, illustrated
from undistracted.analysis.style import METHODS, finish, label
from undistracted.analysis.tables import NOT_RUN, Table, table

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


def _scenes(study: Study) -> list[tuple[str, str]]:
    return [(task, background) for task in TASKS for background in FIGURES if study.by_variant(task, background)]


def _picture(run: StudyRun, kind: str) -> np.ndarray:
    """A layer is shown through its mask, since elsewhere it is never trained."""
    pictures = {key.removeprefix("clip_"): x for key, x in run.pictures.items() if key.startswith("clip_")}
    if "mask" in pictures:
        pictures |= {"task_mask": pictures["mask"], "distractor_mask": 255 - pictures["mask"]}
    if not kind.endswith("_layer"):
        return pictures[kind]
    return (pictures[kind] * (pictures[kind.replace("_layer", "_mask")] / 255)).astype(np.uint8)


def comparison(study: Study, task: str, background: str) -> go.Figure:
    """Every method that decodes, on the start of one episode of random play."""
    runs = [run for own in study.by_variant(task, background).values() for run in illustrated(own)]
    runs = [run for run in runs if "clip_open_loop" in run.pictures and run.variant in KINDS]
    runs.sort(key=lambda run: [*KINDS].index(run.config.method))
    rows: list[tuple[str, np.ndarray | str]] = []
    frames = np.empty(0)
    for run in runs:
        if not np.array_equal(frames, run.pictures["clip_frame"]):  # again only for another image size or repeat
            rows.append(("<b>Frame</b>", frames := run.pictures["clip_frame"]))
        kinds = KINDS[run.config.method]
        rows += [(f"{label(run.variant)}:<br>{name}", _picture(run, kind)) for kind, name in kinds.items()]
    steps = runs[0].pictures["clip_step"] if runs else np.empty(0)
    missing = [label(method) for method in KINDS if all(run.config.method != method for run in runs)]
    note = (
        f"{study.scale(runs)} An open-loop row has seen decisions 0 to 4, and after them only the actions; the others "
        "see every frame. Layers are shown through their masks. The signal is decoded with the noise held at its first "
        "value." + (f" Not shown: {', '.join(missing)}." if missing and runs else "")
    )
    figure = film_strips(rows or [("Frame", NOT_RUN)], [f"decision {step}" for step in steps]).update_xaxes(side="top")
    figure = finish(
        figure, f"What each method keeps: {scene_title(task, background)}", note, 130 + 98 * max(2, len(rows))
    )
    return figure.update_layout(margin_t=figure.layout.margin.t + 20, margin_b=10)


def comparisons(study: Study) -> dict[str, go.Figure]:
    """For each background, the task on which the most methods were run."""
    scenes = [(fullest_task(study, background), background) for background in FIGURES]
    return {f"kept_{scene[1]}": comparison(study, *scene) for scene in scenes if study.by_variant(*scene)}


def measured(runs: list[StudyRun], key: str) -> list[float]:
    return [x for run in runs if (x := run.evaluation.get("diagnostics", {}).get(key)) is not None]


def probes_table(study: Study) -> Table:
    rows, shown = [], list[StudyRun]()
    for scene in _scenes(study):
        groups = study.by_variant(*scene)
        for variant in sorted(groups, key=lambda x: [*METHODS, x].index(x)):
            if measured(runs := groups[variant], "probe_body"):
                cells = {name: ", ".join(f"{x:z.2f}" for x in measured(runs, key)) for key, name in PROBES.items()}
                rows.append(
                    {"Task": scene_title(*scene), "Method": label(variant)} | {k: x or "–" for k, x in cells.items()}
                )
                shown += runs
    counts = " or ".join(f"{n:.0f}" for n in sorted(set(measured(shown, "probe_segments")))) or "no"
    note = (
        f"{study.scale(shown)} One value per seed, from {counts} segments of random play on unseen clips. Linear "
        "probes read the body's positions and velocities, and the video's colours on a 4×4 grid, from the actor's "
        "latent, and are scored on held-out segments. Another names which of a quarter as many videos is playing. "
        "The shift is how far the latent moves when only the video "
        "changes, over how far when only the motion does. A denoised latent has a body near 1, and the others near 0."
    )
    return table("Denoising as a number", note, rows)
