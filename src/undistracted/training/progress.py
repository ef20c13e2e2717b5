"""Progress as occasional whole lines, which read well in a terminal, a notebook and a cluster's log."""

import time
from collections import deque
from datetime import timedelta
from statistics import fmean
from typing import Any

from undistracted.console import say
from undistracted.training.trainer import Trainer


class Progress:
    def __init__(self, trainer: Trainer):
        self.trainer, self.returns = trainer, deque[float](maxlen=30)
        self.started = self.time = time.monotonic()
        self.steps, self.steady = trainer.collector.env_steps, not trainer.agent.learns
        config, hardware = trainer.config, trainer.hardware.describe()
        weights = sum(w.numel() for w in trainer.agent.parameters() if w.requires_grad)
        videos = f" ({config.background} background from {config.videos.source})" * (config.background != "standard")
        say(
            f"{config.method} on {config.task}{videos}, seed {config.seed}, scale {config.scale}: {weights:,} weights, "
            f"{config.env_steps:,} environment steps, about {trainer.planned_updates:,} updates\n"
            f"{hardware['device']}, {hardware['threads']} threads, {hardware['precision']}, "
            f"{'compiled' if hardware['compiled'] else 'not compiled'}; "
            f"replay {trainer.replay_bytes / 1e9:.2f} GB ({trainer.replay_home})"
            + (f"; resuming at step {self.steps:,}" if self.steps else "")
        )
        if trainer.hardware.compiler_fault:
            say(f"Compiled, it would be faster, but {trainer.hardware.compiler_fault}")

    def tick(self, ended: list[dict[str, Any]], force: bool = False) -> None:
        self.returns.extend(episode["reward"] for episode in ended)
        now, steps, budget = time.monotonic(), self.trainer.collector.env_steps, self.trainer.config.env_steps
        # Every ten seconds at first, and ever more rarely, up to five minutes apart. Resets alone give no speed.
        if not force and (steps == self.steps or now - self.time < min(300, max(10, (now - self.started) / 10))):
            return
        speed = max(steps - self.steps, 1) / (now - self.time)
        say(
            f"{min(steps / budget, 1):4.0%}  step {steps:,}  update {self.trainer.updates:,}  "
            + (f"return {fmean(self.returns):.2f} (last {len(self.returns)})  " if self.returns else "")
            + f"{speed:.0f} steps/s"
            + f"  {timedelta(seconds=round(max(0, budget - steps) / speed))} left" * self.steady
        )
        # Until updates have begun, and their first burst is over, the speed says nothing of the rest.
        self.time, self.steps, self.steady = now, steps, self.steady or self.trainer.updates > 0
