"""Speed of one method at one size, measured through the real training step."""

import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from undistracted.config import Config
from undistracted.envs import env_of
from undistracted.schema import UserError
from undistracted.training.trainer import Trainer


def bench(config: Config, seconds: float = 10) -> dict[str, Any]:
    """Median times, each over at least five calls and about `seconds` at most."""
    envs = [env_of(config) for _ in range(config.env.count)]
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(config, envs, Path(folder))
    if not trainer.agent.learns:
        raise UserError(f"{config.method} has no update to time")
    cuda = trainer.hardware.device.type == "cuda"

    def timed(function: Callable[[], Any]) -> float:
        start = time.perf_counter()
        function()
        if cuda:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    def median(function: Callable[[], Any], budget: float) -> float:
        times: list[float] = []
        while len(times) < 5 or sum(times) < budget:
            times.append(timed(function))
        return statistics.median(times)

    def train(updates: int) -> None:
        goal = trainer.updates + updates
        while trainer.updates < goal:
            trainer.step()
        trainer.settle()

    def update() -> None:
        trainer.update()
        trainer.settle()

    start_up = timed(lambda: train(4))
    count = max(3, int(seconds / timed(lambda: train(1))))
    before = trainer.collector.env_steps
    elapsed = timed(lambda: train(count))
    steps = trainer.collector.env_steps - before

    record = {key: trainer.replay.columns[key][: len(envs)].cpu() for key in ("image", "is_first")}
    random_actions = [torch.rand(trainer.state["action"].shape).numpy() for _ in range(2000 // len(envs))]
    before = trainer.collector.env_steps
    stepping = timed(lambda: [trainer.collector.step(action) for action in random_actions])
    results = {
        "update_seconds": median(update, seconds),
        "act_seconds": median(lambda: trainer.engine.act(trainer.state | record), seconds / 10),
        "env_step_seconds": stepping / (trainer.collector.env_steps - before),
        "env_steps_per_second": steps / elapsed,
        "start_up_seconds": start_up,
        "peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }
    if cuda:
        replay = trainer.replay_bytes * (trainer.replay_home == "GPU")
        results["peak_gpu_memory_gb"] = (torch.cuda.max_memory_allocated() - replay) / 1e9
    for env in envs:
        env.close()
    batch = f"{config.replay.batch_size}x{config.replay.batch_length}"
    what = {"method": config.method, "task": config.task, "size": config.size, "batch": batch}
    return what | trainer.hardware.describe() | results
