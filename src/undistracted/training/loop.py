"""Trains into a run folder, and continues the run that it finds there."""

import json
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock
import gymnasium as gym
from safetensors.torch import save_file

from undistracted import records
from undistracted.config import Config
from undistracted.envs import env_of, splits, videos_digest
from undistracted.records import CONFIG, EVALUATIONS, INFO, LOGS, METRICS, SNAPSHOT, STATS, WEIGHTS, Records
from undistracted.schema import UserError, differences
from undistracted.training import snapshot
from undistracted.training.playing import play
from undistracted.training.progress import Progress, say
from undistracted.training.provenance import provenance
from undistracted.training.seeds import derive
from undistracted.training.trainer import Trainer

LOCK = ".lock"


def train(config: Config, folder: Path | str, env_factory: Callable[[], gym.Env] | None = None) -> Records:
    """Train until `config.env_steps`. `env_factory` stands in for the task's own environment."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / LOCK, timeout=0))
        except filelock.Timeout:
            raise UserError(f"another process is training in {folder}") from None
        if _is_finished(config, folder):
            say(f"{folder} is already finished")
        else:

            def make(split: str) -> gym.Env:
                return stack.enter_context(env_factory() if env_factory else env_of(config, split))

            trainer = Trainer(config, [make("train") for _ in range(config.env.count)], folder)
            _Run(trainer, folder, {split: make(split) for split in splits(config) if config.evaluation.every}).run()
    return Records(folder)


def _is_finished(config: Config, folder: Path) -> bool:
    """Refuses a folder that holds anything but this run."""
    if not (folder / INFO).exists():
        if taken := [name for name in (CONFIG, *LOGS, WEIGHTS, SNAPSHOT) if (folder / name).exists()]:
            raise UserError(f"{folder} is not a run folder but holds {', '.join(taken)}; choose another")
        return False
    if not (folder / CONFIG).exists():  # stopped while the folder was being set up
        return False
    old = Records(folder)
    changed = [
        f"{key} ({before} there, {after} now)"
        for key, (before, after) in differences(old.config, config).items()
        if key != "env_steps" and not key.startswith("runtime.")
    ]
    if not changed and old.info["videos"] != videos_digest(config):
        changed = ["its background videos were other ones"]
    if changed:
        raise UserError(f"{folder} holds a different run: {', '.join(changed)}. Choose another folder.")
    if not old.can_reach(config.env_steps):
        past = old.info["env_steps"] > config.env_steps
        reason = f"is already past {config.env_steps:,} steps" if past else f"has no {SNAPSHOT} to continue from"
        raise UserError(f"{folder} {reason}. Choose another folder.")
    return old.info["finished"] and config.env_steps == old.config.env_steps


class _Run:
    def __init__(self, trainer: Trainer, folder: Path, evaluation_envs: dict[str, gym.Env]):
        self.trainer, self.config, self.folder = trainer, trainer.config, folder
        self.evaluation_envs = evaluation_envs
        self.started, self.log_sizes = time.monotonic(), dict.fromkeys(LOGS, 0)
        self.provenance = {"videos": videos_digest(self.config)} | provenance()
        self._check_disk()
        if (folder / SNAPSHOT).exists():
            with snapshot.load(folder / SNAPSHOT) as state:
                trainer.load_state_dict(state["trainer"])
                self.started -= state["wall_seconds"]
                self.log_sizes = state["log_sizes"]
        self._write_info(finished=False)
        records.write_config(folder / CONFIG, self.config)

    def _check_disk(self) -> None:
        trainer, existing = self.trainer, self.folder / SNAPSHOT
        one = trainer.replay_bytes + sum(x.nbytes for x in trainer.agent.state_dict().values())
        needed = 2 * one + (trainer.replay_bytes if trainer.replay_home == "disk" else 0)
        free = shutil.disk_usage(self.folder).free + (existing.stat().st_size if existing.exists() else 0)
        if needed > free:
            raise UserError(
                f"this run needs {needed / 1e9:.1f} GB in {self.folder}, for replay and two snapshots, and "
                f"{free / 1e9:.1f} GB are free. Choose another disk, or lower replay.capacity."
            )

    def run(self) -> None:
        trainer, collector, config = self.trainer, self.trainer.collector, self.config
        progress, saved = Progress(trainer), time.monotonic()
        for name, size in self.log_sizes.items():  # forget whatever came after the snapshot
            with (self.folder / name).open("ab") as file:
                file.truncate(size)
        with _stop_signals() as signals:
            while collector.env_steps < config.env_steps and not signals:
                before, ended = collector.env_steps, trainer.step()
                for episode in ended:
                    self._log(STATS, episode)
                if _passed(before, collector.env_steps, config.log_every):
                    counters = {"env_steps": collector.env_steps, "updates": trainer.updates}
                    self._log(METRICS, counters | trainer.metrics(reset=True))
                if _passed(before, collector.env_steps, config.evaluation.every):
                    self._evaluate()
                progress.tick(ended, force=collector.env_steps >= config.env_steps)
                if time.monotonic() - saved > 60 * config.runtime.snapshot_minutes:
                    self._save(finished=False)
                    saved = time.monotonic()
            if signals:
                say("Saving. Interrupt again to stop at once.")
            self._save(finished=collector.env_steps >= config.env_steps)
        if signals:
            say(f"Stopped at step {collector.env_steps:,}. The same command continues.")
            raise KeyboardInterrupt

    def _evaluate(self) -> None:
        """The same episodes each time, from random streams that training never uses."""
        trainer = self.trainer
        trainer.settle()
        policy, device = trainer.agent.policy(greedy=True), trainer.hardware.device
        seeds = [derive(self.config.seed, "progress", i) for i in range(self.config.evaluation.episodes)]
        for split, env in self.evaluation_envs.items():
            returns = [play(policy, env, seed, device).stats["reward"] for seed in seeds]
            self._log(EVALUATIONS, {"env_steps": trainer.collector.env_steps, "split": split, "returns": returns})

    def _log(self, name: str, row: dict[str, Any]) -> None:
        with (self.folder / name).open("ab") as file:
            self.log_sizes[name] += file.write(json.dumps(row).encode() + b"\n")

    def _save(self, finished: bool) -> None:
        state = {"trainer": self.trainer.state_dict(), "log_sizes": self.log_sizes}
        keep = self.config.runtime.keep_snapshot or not finished
        if keep:
            snapshot.save(self.folder / SNAPSHOT, state | {"wall_seconds": time.monotonic() - self.started})
        with records.replacing(self.folder / WEIGHTS) as partial:
            save_file({key: x.to("cpu", copy=True) for key, x in self.trainer.agent.weights().items()}, partial)
        self._write_info(finished)
        if not keep:
            (self.folder / SNAPSHOT).unlink(missing_ok=True)

    def _write_info(self, finished: bool) -> None:
        trainer = self.trainer
        info = {
            "format": records.FORMAT,
            "finished": finished,
            "env_steps": trainer.collector.env_steps,
            "updates": trainer.updates,
            "wall_seconds": round(time.monotonic() - self.started, 1),
            "actions": trainer.agent.actions._asdict(),
            "hardware": trainer.hardware.describe(),
        }
        records.write_json(self.folder / INFO, info | self.provenance)


def _passed(before: int, now: int, every: int) -> bool:
    """Whether a multiple of `every` lies in (before, now]. None does if it is 0."""
    return every > 0 and now // every > before // every


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the run can stop between steps. A second one stops it at once."""
    received: list[int] = []

    def handle(number: int, frame: object) -> None:
        received.append(number)
        if len(received) > 1:
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    previous = {n: signal.signal(n, handle) for n in (signal.SIGINT, signal.SIGTERM) if in_main}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
