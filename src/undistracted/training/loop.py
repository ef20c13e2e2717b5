"""Trains into a run folder, and continues the run that it finds there."""

import shutil
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import filelock
import gymnasium as gym
from safetensors.torch import save

from undistracted.config import Config
from undistracted.console import on_stop, say
from undistracted.envs import env_of, splits, videos_digest
from undistracted.files import write_bytes, write_json
from undistracted.runs.folder import (
    CONFIG,
    EVALUATIONS,
    FORMAT,
    INFO,
    LOCK,
    LOGS,
    METRICS,
    SNAPSHOT,
    STATS,
    WEIGHTS,
    Records,
    remove_snapshot,
    write_config,
)
from undistracted.runs.identity import changed_files, own_code
from undistracted.runs.provenance import history, provenance
from undistracted.schema import UserError, differences
from undistracted.training import device, snapshot
from undistracted.training.logs import Logs
from undistracted.training.playing import width_for
from undistracted.training.progress import Progress
from undistracted.training.replay_files import ReplayFiles
from undistracted.training.seeds import derive
from undistracted.training.trainer import Trainer
from undistracted.training.trial import try_out


def train(config: Config, folder: Path | str, env_factory: Callable[[], gym.Env] | None = None) -> Records:
    """Train until `config.env_steps`. `env_factory` stands in for the task's own environment."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / LOCK, timeout=0.5))
        except filelock.Timeout:
            raise UserError(f"another process is training in {folder}") from None
        if _is_finished(config, folder):
            say(f"{folder} is already finished")
        else:
            _refuse_links(folder)
            device.render_beside(config, device.choose(config.runtime))

            def make(split: str) -> gym.Env:
                return stack.enter_context(env_factory() if env_factory else env_of(config, split))

            envs = [make("train") for _ in range(config.env.count)]
            width = width_for(config.task, config.evaluation.episodes)
            evaluated = splits(config) if config.evaluation.every else ()
            evaluation_envs = {split: [make(split) for _ in range(width)] for split in evaluated}
            try_out(config, envs, list(evaluation_envs.values()), folder)
            _Run(Trainer(config, envs, folder), folder, evaluation_envs).run()
    return Records(folder)


def _refuse_links(folder: Path) -> None:
    """The run may be a stranger's."""
    for path in (*folder.iterdir(), *folder.glob("snapshot/*")):
        if path.is_symlink() and not path.is_dir():
            raise UserError(f"{path} is a link, and training would write through it. Replace it with a copy.")


def _is_finished(config: Config, folder: Path) -> bool:
    """Refuses a folder that holds anything but this run."""
    if not (folder / INFO).exists():
        if taken := [name for name in (CONFIG, *LOGS, WEIGHTS, "snapshot", "tensorboard") if (folder / name).exists()]:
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
    if not changed and "own_code" in old.info:
        changed = [f"{name} has changed" for name in changed_files(old.info["own_code"], own_code(config))]
    if changed:
        raise UserError(f"{folder} holds a different run: {', '.join(changed)}. Choose another folder.")
    if not old.can_reach(config.env_steps):
        past = old.info["env_steps"] > config.env_steps
        reason = f"is already past {config.env_steps:,} steps" if past else f"has no {SNAPSHOT} to continue from"
        raise UserError(f"{folder} {reason}. Choose another folder.")
    return old.info["finished"] and config.env_steps == old.config.env_steps


class _Run:
    def __init__(self, trainer: Trainer, folder: Path, evaluation_envs: dict[str, list[gym.Env]]):
        self.trainer, self.config, self.folder = trainer, trainer.config, folder
        self.players = {split: trainer.player(envs) for split, envs in evaluation_envs.items()}
        self.started, self.saves, log_sizes = time.monotonic(), 0, None
        setting = {"hardware": trainer.hardware.describe(), "videos": videos_digest(self.config)}
        self.provenance: dict[str, Any] = setting | provenance(self.config)
        self.replay_files = ReplayFiles(trainer.replay, (folder / SNAPSHOT).parent)
        self._check_disk()
        if (folder / SNAPSHOT).exists():
            with snapshot.load(folder / SNAPSHOT) as state:
                trainer.load_state_dict(state["trainer"])
                self.started -= state["wall_seconds"]
                self.saves, log_sizes = state["number"], state["log_sizes"]
            self.replay_files.apply_journals(self.saves)
            self.replay_files.read()
            self.provenance |= history(Records(folder), trainer.collector.env_steps, self.provenance)
        else:
            remove_snapshot(folder)
        self._write_info(finished=False)
        write_config(folder / CONFIG, self.config)
        self.logs = Logs(folder, log_sizes)

    def _check_disk(self) -> None:
        trainer, existing = self.trainer, self.replay_files.folder.glob("*")
        one = trainer.replay_bytes + sum(x.nbytes for x in trainer.agent.state_dict().values())
        needed = 2 * one  # at worst every record changes, and its journal is a second copy
        free = shutil.disk_usage(self.folder).free + sum(path.stat().st_size for path in existing)
        if needed > free:
            raise UserError(
                f"this run needs {needed / 1e9:.1f} GB in {self.folder}, for its snapshots, and "
                f"{free / 1e9:.1f} GB are free. Choose another disk, or lower replay.capacity."
            )

    def run(self) -> None:
        trainer, collector, config = self.trainer, self.trainer.collector, self.config
        progress, saved = Progress(trainer), time.monotonic()
        signals: list[int] = []

        def stop_between_steps(number: int) -> None:
            signals.append(number)
            if signals.count(signal.SIGINT) > 1:
                raise KeyboardInterrupt

        with closing(self.logs), on_stop(stop_between_steps):
            while collector.env_steps < config.env_steps and not signals:
                before, ended = collector.env_steps, trainer.step()
                for episode in ended:
                    self.logs.write(STATS, episode)
                if _passed(before, collector.env_steps, config.log_every):
                    counters = {"env_steps": collector.env_steps, "updates": trainer.updates}
                    self.logs.write(METRICS, counters | trainer.metrics(reset=True))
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
        seeds = [derive(self.config.seed, "progress", i) for i in range(self.config.evaluation.episodes)]
        limit = self.config.evaluation.max_decisions
        for split, player in self.players.items():
            returns = [episode.stats["reward"] for episode in player.play(seeds, decisions=limit)]
            self.logs.write(EVALUATIONS, {"env_steps": trainer.collector.env_steps, "split": split, "returns": returns})

    def _save(self, finished: bool) -> None:
        state: dict[str, Any] = {"trainer": self.trainer.state_dict(), "log_sizes": self.logs.sizes}
        self.logs.sync()
        keep = self.config.runtime.keep_snapshot or not finished
        if keep:
            self.saves += 1
            self.replay_files.folder.mkdir(exist_ok=True)
            self.replay_files.write_journals(self.saves)
            state |= {"number": self.saves, "wall_seconds": time.monotonic() - self.started}
            snapshot.save(self.folder / SNAPSHOT, state)
            self.replay_files.apply_journals(self.saves)
        weights = {key: x.to("cpu", copy=True) for key, x in self.trainer.agent.weights().items()}
        write_bytes(self.folder / WEIGHTS, save(weights))
        self._write_info(finished)
        if not keep:
            remove_snapshot(self.folder)

    def _write_info(self, finished: bool) -> None:
        trainer = self.trainer
        info = {
            "format": FORMAT,
            "finished": finished,
            "env_steps": trainer.collector.env_steps,
            "updates": trainer.updates,
            "wall_seconds": round(time.monotonic() - self.started, 1),
            "actions": trainer.agent.actions._asdict(),
        }
        write_json(self.folder / INFO, info | self.provenance)


def _passed(before: int, now: int, every: int) -> bool:
    """Whether a multiple of `every` lies in (before, now]. None does if it is 0."""
    return every > 0 and now // every > before // every
