"""A trained agent, loaded on the CPU to play and to show what it sees."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from undistracted import agents
from undistracted.agents.base import Agent, Policy
from undistracted.envs import make_env
from undistracted.models.distributions import ActionSpace
from undistracted.records import WEIGHTS, Records, write_json
from undistracted.schema import UserError, to_dict
from undistracted.training.collector import Stream
from undistracted.training.seeds import derive


@dataclass(frozen=True)
class Episode:
    records: dict[str, np.ndarray]  # image, action, reward and flags, each (steps + 1, ...)
    stats: dict[str, Any]  # as in stats.jsonl


@torch.no_grad()
def play(policy: Policy, env: gym.Env, seed: int) -> Episode:
    stream, generator = Stream(env, seed), torch.Generator().manual_seed(seed)
    state, steps = policy.initial(1), list[dict[str, Any]]()
    while not (steps and stream.done):
        record = stream.step(state["action"][0].numpy())
        state = policy(state | {k: torch.tensor(record[k])[None] for k in ("image", "is_first")}, generator)
        steps.append(record | {"action": state["action"][0].numpy()})
    return Episode({key: np.array([step[key] for step in steps]) for key in steps[0]}, stream.stats)


class Run(Records):
    """A run's records, and its agent."""

    @cached_property
    def agent(self) -> Agent:
        agent = agents.build(self.config, ActionSpace(**self.info["actions"]))
        try:
            agent.load_state_dict(load_file(self.folder / WEIGHTS))
        except (FileNotFoundError, SafetensorError) as error:
            raise UserError(f"{self.folder / WEIGHTS} is missing or damaged ({error})") from None
        return agent

    def make_env(self) -> gym.Env:
        return make_env(self.config.task, **to_dict(self.config.env))

    def play(self, seed: int = 0, env: gym.Env | None = None) -> Episode:
        """One episode, with random streams that training never used."""
        with self.make_env() if env is None else nullcontext(env) as env:
            return play(self.agent.policy(), env, derive(seed, "evaluation"))

    @torch.no_grad()
    def reconstruct(self, episode: Episode) -> dict[str, np.ndarray]:
        """uint8 pictures, by kind, of what the model keeps of each frame. Empty without a decoder."""
        records = {key: torch.from_numpy(x)[:, None] for key, x in episode.records.items()}
        pictures = self.agent.reconstruct(records, torch.Generator().manual_seed(0))
        return {kind: (255 * x[:, 0].clamp(0, 1)).round().byte().numpy() for kind, x in pictures.items()}


def load_run(folder: Path | str) -> Run:
    """Open a run folder. Nothing in it is executed, and its snapshot is not needed."""
    return Run(Path(folder))


def evaluate(run: Run, folder: Path, episodes: int) -> None:
    """Write the frozen policy's episodes to evaluation.json, and frames with decodings to pictures.npz."""
    folder.mkdir(parents=True, exist_ok=True)
    with run.make_env() as env:
        stats = [run.play(seed, env).stats for seed in range(episodes)]
        # Random play, so that every method is shown the same frames.
        shown = play(Policy(run.agent.actions), env, derive(0, "pictures"))
    write_json(folder / "evaluation.json", {"episodes": stats})
    pictures = {"frame": shown.records["image"]} | run.reconstruct(shown)
    steps = np.linspace(4, len(pictures["frame"]) - 1, 8, endpoint=False).astype(int)
    chosen: dict[str, Any] = {kind: x[steps] for kind, x in pictures.items()}
    np.savez_compressed(folder / "pictures.npz", step=steps, **chosen)
    print(f"frozen policy: mean return {np.mean([s['reward'] for s in stats]):.2f} over {episodes} episodes")
