"""Before a run's first step, a throwaway copy of it does everything once. What would fail hours later fails now."""

import gc
import shutil
from collections.abc import Sequence
from pathlib import Path

import gymnasium as gym
import torch

from undistracted.config import Config
from undistracted.console import say
from undistracted.schema import UserError
from undistracted.training import snapshot
from undistracted.training.graphs import Graphed
from undistracted.training.trainer import Trainer, blank_window

FOLDER = ".trial"


def try_out(
    config: Config, envs: Sequence[gym.Env], evaluation_envs: Sequence[Sequence[gym.Env]], folder: Path
) -> None:
    """The run itself is built afresh, so not even an objective's private state remembers this. Compiled code stays."""
    try:
        (folder / FOLDER).mkdir(exist_ok=True)
        with torch.random.fork_rng(devices=[]):
            _exercise(Trainer(config, envs, folder), evaluation_envs, folder / FOLDER)
    except torch.OutOfMemoryError as error:
        raise UserError(f"an update does not fit. Choose a smaller size or replay.batch_size. {error}") from None
    finally:
        shutil.rmtree(folder / FOLDER, ignore_errors=True)
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def _exercise(trainer: Trainer, evaluation_envs: Sequence[Sequence[gym.Env]], folder: Path) -> None:
    agent, engine = trainer.agent, trainer.engine
    calls = 1 + Graphed.WARM_CALLS * engine.graphs  # enough to capture
    if trainer.hardware.compile:
        say("Compiling. For new sizes this can take a minute or two; later runs reuse the code.")
    for _ in range(max(2, calls)):
        trainer.step()
    for envs in evaluation_envs:
        trainer.player(envs).play([0], decisions=calls)
    snapshot.save(folder / "state.zip", trainer.state_dict())
    if agent.learns:
        window = blank_window(agent)
        window["image"].random_(256)
        for phase in list(range(agent.phases)) * calls:
            engine.update(window, phase)
            engine.wait()
