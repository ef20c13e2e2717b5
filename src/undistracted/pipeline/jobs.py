"""A study's runs as jobs: where each trains, what state it is in, and working on one."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import filelock
from tabulate import tabulate

from undistracted.config import Config
from undistracted.envs.videos import manifest_path
from undistracted.pipeline.params import expand, read_params
from undistracted.pipeline.runs import STATE, folder_for_budget, live_folder
from undistracted.records import CONFIG, INFO, LOCK, Records, read_config, write_config
from undistracted.schema import UserError

PLANNED, LOG, FAILURE, JOB = "planned.yaml", "train.log", "failure.txt", "slurm_job.txt"


class Job(NamedTuple):
    name: str
    config: Config
    folder: Path

    def progress(self) -> tuple[str, int]:
        """Its state, and its steps at the last snapshot."""
        run = Records(self.folder) if (self.folder / INFO).exists() and (self.folder / CONFIG).exists() else None
        steps = run.info["env_steps"] if run else 0
        if run and run.info["finished"] and run.config.env_steps == self.config.env_steps:
            return "finished", steps
        if not self.folder.exists():
            return "not started", 0
        try:
            with filelock.FileLock(self.folder / LOCK, timeout=0):
                pass
        except filelock.Timeout:
            return "running", steps
        if (self.folder / JOB).exists() and _slurm_has((self.folder / JOB).read_text()):
            return "queued", steps
        return "failed" if (self.folder / FAILURE).exists() else "stopped" if run else "not started", steps


def _slurm_has(job: str) -> bool:
    return job in subprocess.run(["squeue", "--me", "-h", "-o", "%i"], capture_output=True, text=True).stdout.split()


def jobs_of(params: Path, fetch: bool = True) -> list[Job]:
    """A run's folder depends on its clips. Unless they may be fetched, one whose clips are missing has none yet."""
    jobs = []
    for name, (_, config, _) in expand(read_params(params)).items():
        known = fetch or config.background == "standard" or manifest_path(config.videos, config.env.image_size).exists()
        jobs.append(Job(name, config, (live_folder(config) if known else STATE / "-").absolute()))
    longest = {job.folder: job.config.env_steps for job in sorted(jobs, key=lambda job: job.config.env_steps)}
    return [
        job._replace(folder=folder_for_budget(job.folder, job.config))
        if job.config.env_steps < longest[job.folder]
        else job
        for job in jobs
    ]


def status_table(jobs: list[Job]) -> str:
    rows = []
    for job in jobs:
        state, steps = job.progress()
        cause = (job.folder / FAILURE).read_text("utf-8") if state == "failed" else ""
        folder = os.path.relpath(job.folder) if job.folder.exists() else ""
        rows.append((job.name, state, f"{steps:,} of {job.config.env_steps:,}", folder, cause))
    return tabulate(rows, ("Run", "State", "Saved steps", "Folder", "Cause"), disable_numparse=True)


def prepared(jobs: list[Job]) -> list[Job]:
    """Those that nobody is working on. Variants with equal settings share a folder, and train once."""
    idle = {job.folder: job for job in jobs if job.progress()[0] in ("not started", "stopped", "failed")}
    for job in idle.values():
        job.folder.mkdir(parents=True, exist_ok=True)
        (job.folder / FAILURE).unlink(missing_ok=True)
        write_config(job.folder / PLANNED, job.config)
    return list(idle.values())


def work(folder: Path) -> None:
    """Train the planned run of a folder, and leave the cause there if it fails."""
    from undistracted.training.loop import train

    try:
        config = read_config(folder / PLANNED)
        if live_folder(config, folder.parent) != folder:
            raise UserError("the training code or the videos changed after this run was launched")
        train(config, folder)
    except Exception as error:
        (folder / FAILURE).write_text(f"{type(error).__name__}: {error}", "utf-8")
        raise


if __name__ == "__main__":
    work(Path(sys.argv[1]))
