"""A study's runs as jobs: where each trains, what state it is in, and working on one."""

import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import filelock
from tabulate import tabulate

from undistracted.config import Config
from undistracted.envs.videos import manifest_path
from undistracted.pipeline import runs
from undistracted.pipeline.params import expand, read_params
from undistracted.runs.folder import LOCK, SNAPSHOT, Records, read_config, remove_snapshot, write_config
from undistracted.runs.provenance import code_hash
from undistracted.schema import UserError

PLANNED, LOG, FAILURE, JOB = "planned.yaml", "train.log", "failure.txt", "slurm_job.txt"
UNKNOWN = "-"  # stands for the folder of a run whose clips are not here
IDLE = ("not started", "stopped", "failed", "stale")  # the states in which launching trains a run


class Progress(NamedTuple):
    state: str
    steps: int = 0  # at the last snapshot
    reason: str = ""


class Job(NamedTuple):
    name: str
    config: Config
    folder: Path
    published: Path | None = None  # its records in the study, which `dvc pull` may have brought

    def progress(self) -> Progress:
        run = runs.recorded(self.folder)
        if finished := run if self.is_finished(run) else self._pulled():
            return Progress("finished", finished.info["env_steps"], "; ".join(finished.kept))
        if not self.folder.exists():
            stale = self.stale()
            return (
                Progress("stale", stale.info["env_steps"], runs.why_stale(stale)) if stale else Progress("not started")
            )
        steps = run.info["env_steps"] if run else 0
        if _is_locked(self.folder):
            return Progress("running", steps)
        if (self.folder / JOB).exists() and _slurm_has((self.folder / JOB).read_text()):
            return Progress("queued", steps)
        if (self.folder / FAILURE).exists():
            return Progress("failed", steps, (self.folder / FAILURE).read_text("utf-8"))
        return Progress("stopped" if run else "not started", steps)

    def stale(self) -> Records | None:
        known = self.folder.name != UNKNOWN and not self.folder.exists()
        return runs.stale_run(self.config, self.folder.parent) if known else None

    def is_finished(self, run: Records | None) -> bool:
        return bool(run and run.info["finished"] and run.config.env_steps == self.config.env_steps)

    def _pulled(self) -> Records | None:
        run = runs.recorded(self.published) if self.published else None
        if not (run and self.is_finished(run) and run.info["code_hash"] == code_hash(self.config)):
            return None
        same = run.config == self.config if self.folder.name == UNKNOWN else runs.is_this_run(run, self.config)
        return run if same else None


def _is_locked(folder: Path) -> bool:
    try:
        with filelock.FileLock(folder / LOCK, timeout=0):
            return False
    except filelock.Timeout:
        return True


def _slurm_has(job: str) -> bool:
    return job in subprocess.run(["squeue", "--me", "-h", "-o", "%i"], capture_output=True, text=True).stdout.split()


def jobs_of(params: Path, fetch: bool = True, only: str = "*") -> list[Job]:
    """A run's folder depends on its clips. Unless they may be fetched, one whose clips are missing has none yet."""
    given, jobs = read_params(params), []
    planned = expand(given)
    if not (chosen := {name for name in planned if fnmatchcase(name, only)}):
        raise UserError(f"no run's name fits {only!r}; one is {next(iter(planned))!r}, and * stands for any text")
    for name, (_, config, _) in planned.items():
        plain = config.background == "standard"
        known = plain or (fetch and name in chosen) or manifest_path(config.videos, config.env.image_size).exists()
        folder = runs.live_folder(config) if known else runs.STATE / UNKNOWN
        jobs.append(Job(name, config, folder.absolute(), Path("results", given.study.name, "runs", name)))
    longest = {job.folder: job.config.env_steps for job in sorted(jobs, key=lambda job: job.config.env_steps)}
    for i, job in enumerate(jobs):
        shorter = job.folder.name != UNKNOWN and job.config.env_steps < longest[job.folder]
        if shorter and job.progress().state != "finished":
            jobs[i] = job._replace(folder=runs.folder_for_budget(job.folder, job.config))
    return [job for job in jobs if job.name in chosen]


def status_table(jobs: list[Job]) -> str:
    rows = []
    for job in jobs:
        state, steps, reason = job.progress()
        folder = os.path.relpath(job.folder) if job.folder.exists() else ""
        rows.append((job.name, state, f"{steps:,} of {job.config.env_steps:,}", folder, reason))
    return tabulate(rows, ("Run", "State", "Saved steps", "Folder", "Reason"), disable_numparse=True)


def status_list(jobs: list[Job]) -> list[dict[str, str]]:
    """For programs: each run is finished, failed, stale or unfinished, and the reason says how far."""
    rows = []
    for job in jobs:
        state, _, reason = job.progress()
        settled = state in ("finished", "failed", "stale")
        rows.append(
            {"name": job.name, "state": state if settled else "unfinished", "reason": reason if settled else state}
        )
    return rows


def idle(jobs: list[Job]) -> list[Job]:
    """Those that nobody has done or is working on. Variants with equal settings share a folder, and train once."""
    waiting = (job for job in jobs if job.progress().state in IDLE)
    return list({job.name if job.folder.name == UNKNOWN else job.folder: job for job in waiting}.values())


def prepared(jobs: list[Job]) -> list[Job]:
    for job in (chosen := idle(jobs)):
        job.folder.mkdir(parents=True, exist_ok=True)
        (job.folder / FAILURE).unlink(missing_ok=True)
        write_config(job.folder / PLANNED, job.config)
    return chosen


def keep_stale(jobs: list[Job]) -> list[str]:
    """Accept the stale runs as they are. Returns a line for each."""
    lines = []
    for job in sorted(jobs, key=lambda job: job.config.env_steps):  # or a longer one would take a shorter one's run
        if (run := job.stale()) and not _is_locked(run.folder):
            lines.append(f"{job.name}: kept, though {runs.why_stale(run)}")
            runs.keep(run, job.config, job.folder)
    return lines


def prune(jobs: list[Job], dry_run: bool) -> int:
    """Delete the snapshots of finished runs, which only a larger budget could use. Returns their bytes."""
    unfinished = {job.folder for job in jobs if not job.is_finished(runs.recorded(job.folder))}
    folders = [folder for folder in {job.folder for job in jobs} - unfinished if not _is_locked(folder)]
    size = sum(path.stat().st_size for folder in folders for path in (folder / SNAPSHOT).parent.glob("*"))
    for folder in [] if dry_run else folders:
        remove_snapshot(folder)
    return size


def work(folder: Path) -> None:
    """Train the planned run of a folder, and leave the cause there if it fails."""
    try:
        config = read_config(folder / PLANNED)
        if runs.live_folder(config, folder.parent) != folder:
            raise UserError("the training code or the videos changed after this run was launched")
        runs.train_live(config, folder)
    except Exception as error:
        (folder / FAILURE).write_text(f"{type(error).__name__}: {error}", "utf-8")
        raise


if __name__ == "__main__":
    work(Path(sys.argv[1]))
