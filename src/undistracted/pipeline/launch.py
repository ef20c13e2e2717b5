"""Trains a study's unfinished runs side by side on this machine, where `dvc repro` will find them."""

import os
import queue
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import torch

from undistracted.benchmark.cost import needs
from undistracted.console import how_it_ended, on_stop, say
from undistracted.pipeline.jobs import FAILURE, LOG, Job, prepared, work
from undistracted.schema import UserError
from undistracted.training import device, limits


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


def launch_here(jobs: list[Job], workers: int | None) -> None:
    """One process per run."""
    if not (idle := prepared(jobs)):
        return
    slots, running, stopped = queue.SimpleQueue[dict[str, str]](), list[subprocess.Popen](), list[int]()
    for slot in share_out(idle, workers):
        slots.put(slot)

    def run(job: Job) -> None:
        if stopped:
            return
        slot = slots.get()
        say(f"{job.name}: started; its progress is in {os.path.relpath(job.folder / LOG)}")
        with (job.folder / LOG).open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches it once, from here.
            command = [sys.executable, "-m", work.__module__, str(job.folder)]
            process = subprocess.Popen(command, env=os.environ | slot, stdout=log, stderr=log, start_new_session=True)
            running.append(process)
            if stopped:
                process.terminate()
            status = process.wait()
        if status and not stopped and not (job.folder / FAILURE).exists():
            (job.folder / FAILURE).write_text(f"it {how_it_ended(status)}; see {LOG}", "utf-8")
        say(f"{job.name}: {job.progress().state}")
        slots.put(slot)

    def stop(number: int) -> None:
        stopped.append(number)
        for process in running:
            process.terminate()

    with on_stop(stop), ThreadPoolExecutor(slots.qsize()) as pool:
        list(pool.map(run, idle))
    if stopped:
        raise KeyboardInterrupt
