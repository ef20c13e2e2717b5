"""`undistracted bench`: one method at one size."""

import resource
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import torch

from undistracted.benchmark import median_seconds, peak_flops, timed
from undistracted.benchmark.workload import count
from undistracted.config import Config
from undistracted.envs import env_of
from undistracted.schema import UserError
from undistracted.training import device
from undistracted.training.trainer import Trainer


def bench(config: Config, seconds: float = 10) -> dict[str, Any]:
    """Median times, each over at least five calls and about `seconds` at most."""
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
        if find_spec("sheeprl"):
            results |= _beside_peer(trainer, seconds)
    return results


def _beside_peer(trainer: Trainer, seconds: float) -> dict[str, float]:
    """Ours and sheeprl's take turns, so that a machine whose speed drifts treats them alike."""
    from undistracted.benchmark.peer import update_function

    window, phases = trainer.replay.read(trainer.sampler.sample()), trainer.agent.phases
    if not (update := update_function(trainer.config, trainer.agent.actions, trainer.hardware, window)):
        return {}

    def theirs() -> None:
        for _ in range(phases):
            update()

    theirs()
    turns: list[tuple[float, float]] = []
    while len(turns) < 5 or sum(map(sum, turns)) < seconds:
        turns.append((timed(lambda: _update_cycle(trainer)), timed(theirs)))
    return {
        "sheeprl_update_seconds": median(peer for _, peer in turns) / phases,
        "times_as_fast_as_sheeprl": median(peer / ours for ours, peer in turns),
    }


def _update_cycle(trainer: Trainer) -> None:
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
        "update_seconds": median_seconds(lambda: _update_cycle(trainer), seconds) / phases,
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
