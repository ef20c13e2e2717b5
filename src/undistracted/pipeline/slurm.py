"""Queues a study's unfinished runs on Slurm."""

import inspect
import math
import re
import signal
from pathlib import Path
from typing import Any

import submitit
from submitit.slurm.slurm import _make_sbatch_string

from undistracted.compose import parse_overrides
from undistracted.pipeline.jobs import idle
from undistracted.pipeline.runs import prepare, work
from undistracted.runs.store import JOB, Job
from undistracted.schema import UserError

DEFAULTS = {"time": 24 * 60, "signal_delay_s": 300}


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


def minutes(limit: str) -> int:
    """A time limit in any of sbatch's forms. Like Slurm, it rounds seconds up."""
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", limit, re.ASCII):
        raise UserError(f"time={limit} should be M, M:S, H:M:S, D-H, D-H:M or D-H:M:S")
    days, dash, clock = limit.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if dash or len(parts) == 3 else (60, 1)
    return math.ceil((86_400 * int(days or 0) + sum(part * unit for part, unit in zip(parts, units))) / 60)


def sbatch_options(words: list[str]) -> dict[str, Any]:
    """KEY=VALUE words, in sbatch's spelling or submitit's. What submitit does not know goes to sbatch as it is."""
    options: dict[str, Any] = {"additional_parameters": {}}
    for word in words:
        key, equals, text = word.partition("=")
        key = key.replace("-", "_")
        try:
            value = parse_overrides([f"{key}={text}"])[key] if equals else True
        except UserError:  # such as partition=a,b or nodelist=n[1-3]
            value = text
        if key in ("time", "additional_parameters"):
            options[key] = minutes(text) if key == "time" else options[key] | value
        elif key in inspect.signature(_make_sbatch_string).parameters:
            options[key] = value
        else:
            options["additional_parameters"][key] = text if equals else True
    return DEFAULTS | options


def launch_on_slurm(jobs: list[Job], words: list[str]) -> None:
    """Returns once the jobs are queued."""
    options = sbatch_options(words)
    for job in idle(jobs):
        prepare(job)
        try:
            executor = submitit.SlurmExecutor(job.folder / "slurm", max_num_timeout=1000)
            executor.update_parameters(**{"job_name": job.name} | options)
            (job.folder / JOB).write_text(executor.submit(_SlurmWork(), job.folder).job_id)
        except (ValueError, RuntimeError) as error:
            raise UserError(f"Slurm did not take {job.name}: {error}") from None
