"""Trains a study's unfinished runs side by side, here or on Slurm, where `dvc repro` will find them."""

import os
import queue
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import submitit
import torch
from tabulate import tabulate

from undistracted.config import Config
from undistracted.envs.videos import manifest_path
from undistracted.pipeline.params import expand, read_params
from undistracted.pipeline.runs import STATE, folder_for_budget, live_folder
from undistracted.records import CONFIG, INFO, Records, read_config, write_config
from undistracted.schema import UserError
from undistracted.training.device import free_memory
from undistracted.training.loop import LOCK, train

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
    for i, job in enumerate(list(jobs)):
        if any(other.folder == job.folder and other.config.env_steps > job.config.env_steps for other in jobs):
            jobs[i] = job._replace(folder=folder_for_budget(job.folder, job.config))
    return jobs


def status_table(jobs: list[Job]) -> str:
    rows = []
    for job in jobs:
        state, steps = job.progress()
        cause = (job.folder / FAILURE).read_text("utf-8") if state == "failed" else ""
        folder = os.path.relpath(job.folder) if job.folder.exists() else ""
        rows.append((job.name, state, f"{steps:,} of {job.config.env_steps:,}", folder, cause))
    return tabulate(rows, ("Run", "State", "Saved steps", "Folder", "Cause"), disable_numparse=True)


def _prepared(jobs: list[Job]) -> list[Job]:
    """Those that nobody is working on. Variants with equal settings share a folder, and train once."""
    idle = {job.folder: job for job in jobs if job.progress()[0] in ("not started", "stopped", "failed")}
    for job in idle.values():
        job.folder.mkdir(parents=True, exist_ok=True)
        (job.folder / FAILURE).unlink(missing_ok=True)
        write_config(job.folder / PLANNED, job.config)
    return list(idle.values())


def work(folder: Path) -> None:
    """Train the planned run of a folder, and leave the cause there if it fails."""
    try:
        config = read_config(folder / PLANNED)
        if live_folder(config, folder.parent) != folder:
            raise UserError("the training code or the videos changed after this run was launched")
        train(config, folder)
    except Exception as error:
        (folder / FAILURE).write_text(f"{type(error).__name__}: {error}", "utf-8")
        raise


def _memory(config: Config) -> int:
    """Roughly the bytes that a run grows to: its replay, and 2 GB for the rest."""
    record = 3 * config.env.image_size**2 + 2 * config.network.deter * (config.learner == "dreamer")
    return 2 * 10**9 + record * min(config.replay.capacity, config.env_steps // config.env.action_repeat)


def launch_here(jobs: list[Job], workers: int | None) -> None:
    """One process per run: by default one per GPU at a time, or else one per core that memory allows."""
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(torch.cuda.device_count())))).split(",")
    gpus = gpus[: torch.cuda.device_count()]
    room = free_memory(torch.device("cpu")) // max(_memory(job.config) for job in jobs)
    workers = workers or len(gpus) or max(1, min(torch.get_num_threads(), room))
    slots, running = queue.SimpleQueue[dict[str, str]](), list[subprocess.Popen]()
    for i in range(workers):
        threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // workers))}
        slots.put(threads | ({"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} if gpus else {}))

    def run(job: Job) -> None:
        slot = slots.get()
        print(f"{job.name}: started; its progress is in {os.path.relpath(job.folder / LOG)}", flush=True)
        with (job.folder / LOG).open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches it once, from here.
            command = [sys.executable, "-m", __name__, str(job.folder)]
            process = subprocess.Popen(command, env=os.environ | slot, stdout=log, stderr=log, start_new_session=True)
            running.append(process)
            code = process.wait()
        if code and not stopping and not (job.folder / FAILURE).exists():
            cause = "killed, most often for lack of memory" if code == -9 else f"ended with status {code}"
            (job.folder / FAILURE).write_text(f"{cause}; see {LOG}", "utf-8")
        print(f"{job.name}: {job.progress()[0]}", flush=True)
        slots.put(slot)

    stopping = False
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ThreadPoolExecutor(workers) as pool:
        try:
            list(pool.map(run, _prepared(jobs)))
        except KeyboardInterrupt:
            stopping = True
            pool.shutdown(wait=False, cancel_futures=True)
            for process in running:
                process.terminate()
            raise


class _SlurmWork(submitit.helpers.Checkpointable):
    """Asked to leave, by pre-emption or its time limit, it saves and goes back into the queue."""

    def __call__(self, folder: Path) -> None:
        # submitit's handler would requeue at once. Stopping the run with an interrupt lets it save first.
        warning, warned = submitit.JobEnvironment._usr_sig(), list[int]()

        def save_first(number: int, frame: object) -> None:
            warned.append(number)
            signal.raise_signal(signal.SIGTERM)

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        requeue = signal.signal(warning, save_first)
        try:
            work(folder)
        except KeyboardInterrupt:
            if not (warned and callable(requeue)):
                raise
            requeue(warning, None)


def launch_on_slurm(jobs: list[Job], options: dict[str, Any]) -> None:
    """`options` are sbatch's, as submitit names them. Returns once the jobs are queued."""
    for job in _prepared(jobs):
        try:
            executor = submitit.SlurmExecutor(job.folder / "slurm", max_num_timeout=1000)
            executor.update_parameters(**{"job_name": job.name, "time": 24 * 60, "signal_delay_s": 300} | options)
            (job.folder / JOB).write_text(executor.submit(_SlurmWork(), job.folder).job_id)
        except (ValueError, RuntimeError) as error:
            raise UserError(f"Slurm did not take {job.name}: {error}") from None


if __name__ == "__main__":
    work(Path(sys.argv[1]))
