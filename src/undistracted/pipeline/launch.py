"""Trains a study's unfinished runs side by side on this machine."""

import os
import queue
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from undistracted.benchmark.cost import needs
from undistracted.console import how_it_ended, on_stop, say
from undistracted.pipeline import runs
from undistracted.pipeline.jobs import idle
from undistracted.runs.store import FAILURE, Job
from undistracted.schema import UserError
from undistracted.training import device, limits

LOG = "train.log"


def share_out(jobs: list[Job], workers: int | None) -> list[dict[str, str]]:
    """The environment variables that give each worker its GPU, cores and memory.

    By default there is a worker for each GPU, or else each core, as far as memory allows. Replay that exceeds a
    worker's share lives on the GPU or the disk.
    """
    on_cpu = [job for job in jobs if device.choose(job.config.runtime).type == "cpu"]
    count = torch.cuda.device_count() if len(on_cpu) < len(jobs) else 0
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[:count]
    free, cores = limits.free_memory(), limits.cores(torch.get_num_threads())
    models = max((needs(job.config).model for job in on_cpu), default=0)
    wanted = max((needs(job.config).memory for job in on_cpu), default=limits.PROCESS_BYTES)
    workers = min(len(jobs), workers or max(1, min(len(gpus) or cores, free // wanted)))
    if workers > 1 and workers * (least := limits.PROCESS_BYTES // 2 + models // 2) > free:
        raise UserError(
            f"{workers} runs need at least {workers * least / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free. "
            "Lower --jobs."
        )
    alike = {"OMP_NUM_THREADS": str(max(1, cores // workers)), limits.MEMORY_SHARE: str(free // workers - models)}
    return [alike | ({"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} if gpus else {}) for i in range(workers)]


def side_by_side(commands: dict[str, tuple[list[str], Path]], slots: list[dict[str, str]]) -> dict[str, int]:
    """Run each named command in a free slot, showing and logging what it prints. Returns their exit statuses."""
    free, running, stopped = queue.SimpleQueue[dict[str, str]](), list[subprocess.Popen](), list[int]()
    for slot in slots:
        free.put(slot)

    def run(name: str) -> int:
        if stopped:
            return 0
        (command, log), slot = commands[name], free.get()
        log.parent.mkdir(parents=True, exist_ok=True)
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        # In a session of its own, so that Ctrl-C reaches it once, from here.
        process = subprocess.Popen(command, env=os.environ | slot, start_new_session=True, **streams)
        running.append(process)
        if stopped:
            process.terminate()
        with process, log.open("ab", buffering=0) as file:
            for line in process.stdout or ():
                file.write(line)
                say(f"{name}: {line.decode(errors='replace').rstrip()}")
        free.put(slot)
        return process.returncode

    def stop(number: int) -> None:
        stopped.append(number)
        for process in running:
            process.terminate()

    with on_stop(stop), ThreadPoolExecutor(len(slots)) as pool:
        statuses = dict(zip(commands, pool.map(run, commands)))
    if stopped:
        raise KeyboardInterrupt
    return statuses


def last_words(log: Path, status: int) -> str:
    """Why a command failed."""
    lines = log.read_text("utf-8", "replace").strip().splitlines()
    return lines[-1].removeprefix("error: ") if status > 0 and lines else f"it {how_it_ended(status)}"


def _plainly(job: Job) -> list[str]:
    return [sys.executable, "-Pm", runs.__name__, str(job.folder)]


def launch_here(jobs: list[Job], workers: int | None = None, command: Callable[[Job], list[str]] = _plainly) -> None:
    """One process per run. A failure stops no other."""
    if not (chosen := idle(jobs)):
        return
    slots = share_out(chosen, workers)
    for job in chosen:
        runs.prepare(job)
    statuses = side_by_side({job.name: (command(job), job.folder / LOG) for job in chosen}, slots)
    for job in chosen:
        if statuses[job.name] and not (job.folder / FAILURE).exists():
            (job.folder / FAILURE).write_text(last_words(job.folder / LOG, statuses[job.name]), "utf-8")
