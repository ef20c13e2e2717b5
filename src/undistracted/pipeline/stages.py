"""The train and evaluate stages: a notebook for each run that needs it, side by side, and links into the store."""

import os
import shutil
import sys
from pathlib import Path

from undistracted.files import write_json
from undistracted.pipeline.grids import expand
from undistracted.pipeline.jobs import jobs_of, status_list
from undistracted.pipeline.launch import last_words, launch_here, share_out, side_by_side
from undistracted.pipeline.params import read_params
from undistracted.runs import store
from undistracted.runs.folder import EVALUATION, Records
from undistracted.runs.identity import imported_by
from undistracted.runs.store import EVALUATED, FINISHED, Job

PARAMS = Path("params.yaml")


def _notebook(stage: str, study: Path, job: Job, **parameters: object) -> list[str]:
    files = (f"notebooks/stages/{stage}.ipynb", str(study / f"notebooks/{stage}-{job.name}.ipynb"))
    return [sys.executable, "-Pm", "undistracted", "notebook", *files, *(f"{k}={x}" for k, x in parameters.items())]


def _move_into_store(links: Path, home: Path) -> None:
    """Whatever stands where the links go, as release 0.1.0 left it."""
    home.mkdir(parents=True, exist_ok=True)
    for path in links.glob("*"):
        if path.is_dir() and not path.is_symlink():
            shutil.move(path, store.unused(home / path.name))


def _link(folder: Path, targets: dict[str, Path]) -> None:
    folder.mkdir(exist_ok=True)
    for path in filter(Path.is_symlink, folder.glob("*")):
        path.unlink()
    for name, target in targets.items():
        (folder / name).symlink_to(os.path.relpath(target.resolve(), folder.resolve()))


def train() -> None:
    params = read_params(PARAMS)
    study = Path("results", params.study)
    FINISHED.mkdir(parents=True, exist_ok=True)
    if not (gathered := params.selected().gathered):
        _move_into_store(study / "runs", FINISHED)
        launch_here(jobs_of(PARAMS), command=lambda job: _notebook("train", study, job, folder=job.folder))
    jobs = jobs_of(PARAMS)
    finished = {job.name: job.run for job in jobs if job.run and job.state == "finished"}
    if not gathered:
        stored = {name: x if x.folder.parent == FINISHED else store.publish(x) for name, x in finished.items()}
        _link(study / "runs", {name: run.folder for name, run in stored.items()})
    rows = [row | {"folder": job.folder.name} for row, job in zip(status_list(jobs), jobs)]
    write_json(study / "trained.json", rows)


def evaluate() -> None:
    params = read_params(PARAMS)
    study, failures = Path("results", params.study), dict[str, str]()
    EVALUATED.mkdir(parents=True, exist_ok=True)
    if params.selected().gathered:
        write_json(study / "evaluated.json", {"failures": failures})
        return
    _move_into_store(study / "evaluation", EVALUATED)
    code, folders, jobs = imported_by("evaluation/final.py"), dict[str, Path](), dict[Path, Job]()
    planned = {name: run for name, run in expand(params).items() if (study / "runs" / name).exists()}
    for name, (_, config, episodes, _) in planned.items():
        run = Records((study / "runs" / name).resolve())
        key = store.short_digest(run.info["wall_seconds"], run.info["commit"], episodes, code)
        folders[name] = EVALUATED / f"{run.folder.name}-{key}"
        if not (folders[name] / EVALUATION).exists():
            jobs.setdefault(folders[name], Job(name, config, "finished", study / "runs" / name))
    commands = {}
    for out, job in jobs.items():
        given = {"run": job.folder, "out": out, "episodes": planned[job.name].evaluation_episodes}
        log = study / f"notebooks/evaluate-{job.name}.log"
        commands[job.name] = _notebook("evaluate", study, job, task=job.config.task, **given), log
    if commands:
        statuses = side_by_side(commands, share_out(list(jobs.values()), None))
        failures = {name: last_words(commands[name][1], status) for name, status in statuses.items() if status}
    done = {name: folder for name, folder in folders.items() if (folder / EVALUATION).exists()}
    _link(study / "evaluation", done)
    write_json(study / "evaluated.json", {"failures": failures, "folders": {k: x.name for k, x in done.items()}})
