"""`undistracted bench`: one method at one size."""

import resource
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from undistracted.benchmark import median_seconds, peak_flops, timed
from undistracted.benchmark.workload import count
from undistracted.config import Config
from undistracted.envs import env_of
from undistracted.schema import UserError
from undistracted.training import device
from undistracted.training.trainer import Trainer


def bench(
    config: Config, seconds: float = 10, beside: Callable[[Trainer, float], dict] | None = None
) -> dict[str, Any]:
    """Median times, each over at least five calls and about `seconds` at most. `beside` adds a peer's."""
    # A run's opening burst of up to 2,000 updates would take far longer than all that is timed.
    sac, pathwise = replace(config.sac, catch_up=False), replace(config.pathwise, first_updates=1)
    config = replace(config, sac=sac, pathwise=pathwise)
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # the caller may be printing JSON
        device.render_beside(config, device.choose(config.runtime))
        envs = [stack.enter_context(env_of(config)) for _ in range(config.env.count)]
        trainer = Trainer(config, envs, Path(stack.enter_context(tempfile.TemporaryDirectory(dir="."))))
        if not trainer.agent.learns:
            raise UserError(f"{config.method} has no update to time")
        batch = f"{config.replay.batch_size}x{config.replay.batch_length}"
        what = {"method": config.method, "task": config.task, "size": config.size, "batch": batch}
        results: dict[str, Any] = what | trainer.hardware.describe() | _times(trainer, seconds) | _memory(trainer)
        flops = count(config, trainer.agent.actions).flops
        peak = peak_flops(trainer.hardware.device, trainer.hardware.dtype)
        results |= {"update_gflop": flops / 1e9, "share_of_matrix_peak": flops / peak / results["update_seconds"]}
        return results | (beside(trainer, seconds) if beside else {})


def update_cycle(trainer: Trainer) -> None:
    """As many updates as there are kinds of them."""
    for _ in range(trainer.agent.phases):
        trainer.update()
    trainer.settle()


def _times(trainer: Trainer, seconds: float) -> dict[str, Any]:
    collector, phases = trainer.collector, trainer.agent.phases

    def train(updates: int) -> None:
        goal = trainer.updates + updates
        while trainer.updates < goal:
            trainer.step()
        trainer.settle()

    start_up = timed(lambda: train(3 * phases))  # filling replay, compiling and capturing
    updates = max(3, int(seconds / timed(lambda: train(1))))
    before, elapsed = collector.env_steps, timed(lambda: train(updates))
    times = {"env_steps_per_second": (collector.env_steps - before) / elapsed, "start_up_seconds": start_up}

    record = {key: trainer.replay.columns[key][: len(collector.streams)].cpu() for key in ("image", "is_first")}
    actions = 2 * torch.rand(2000 // len(collector.streams) + 1, *trainer.state["action"].shape).numpy() - 1
    before, elapsed = collector.env_steps, timed(lambda: [collector.step(action) for action in actions])
    return {
        "update_seconds": median_seconds(lambda: update_cycle(trainer), seconds) / phases,
        "act_seconds": median_seconds(lambda: trainer.engine.act(trainer.state | record), seconds / 10),
        "env_step_seconds": elapsed / (collector.env_steps - before),
    } | times


def _memory(trainer: Trainer) -> dict[str, Any]:
    """Apart from replay, whose size is known."""
    unit = 1e9 if sys.platform == "darwin" else 1e9 / 1024
    memory = {"peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit}
    if trainer.hardware.device.type == "cuda":
        replay = trainer.replay_bytes * (trainer.replay_home == "GPU")
        memory["peak_gpu_memory_gb"] = (torch.cuda.max_memory_allocated() - replay) / 1e9
    return memory | {"full_replay_gb": trainer.replay_bytes / 1e9}
