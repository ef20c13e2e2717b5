"""A trained agent, loaded to play and to show what it sees."""

import sys
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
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
from undistracted.config import Config, Env, Runtime, Videos
from undistracted.console import say
from undistracted.envs import env_of, splits, videos_digest
from undistracted.envs.tasks import find_task
from undistracted.envs.videos import manifest_path
from undistracted.evaluation.probes import probe
from undistracted.files import write_json
from undistracted.models import Named
from undistracted.models.distributions import ActionSpace
from undistracted.runs.folder import WEIGHTS, Records, without_retired
from undistracted.schema import UserError
from undistracted.training import device
from undistracted.training.playing import Episode, Player, play, width_for
from undistracted.training.seeds import derive

DIAGNOSED = 8  # episodes, which on the control tasks hold 1,000 frames or more
CONTEXT = 5  # frames that a model sees before it predicts from actions alone
CLIP_STEPS = np.array([2, 4, 5, 7, 10, 15, 25, 49])  # those shown of such a prediction


def _tensors(episode: Episode) -> Named:
    return {key: torch.from_numpy(x)[:, None] for key, x in episode.records.items()}


def _bytes(pictures: torch.Tensor) -> np.ndarray:
    return (255 * pictures[:, 0].clamp(0, 1)).round().byte().numpy()


class Run(Records):
    """A run's records, and its agent."""

    @cached_property
    def agent(self) -> Agent:
        """In float32 on the CPU."""
        return self._load_agent()

    def _load_agent(self) -> Agent:
        agent = agents.build(without_retired(self.config), ActionSpace(**self.info["actions"]))
        try:
            agent.load_state_dict(load_file(self.folder / WEIGHTS))
        except (FileNotFoundError, SafetensorError) as error:
            raise UserError(f"{self.folder / WEIGHTS} is missing or damaged ({error})") from None
        return agent

    def make_env(self, split: str = "test") -> gym.Env:
        module = self.config.task_module
        if module and module not in sys.modules:  # Gymnasium would import it, and the run may be a stranger's
            raise UserError(f"this run's task comes from the module {module!r}. If you trust it, import it first.")
        return env_of(self.trusted_config(), split)

    def trusted_config(self) -> Config:
        """Its config, with the default host for clips that are not here yet, since its own address may be anyone's."""
        config = self.config
        if config.videos.url == Videos.url or manifest_path(config.videos, config.env.image_size).exists():
            return config
        return replace(config, videos=replace(config.videos, url=Videos.url))

    def play(self, seed: int = 0, env: gym.Env | None = None) -> Episode:
        """One episode, with random streams and by default clips that training never used."""
        for key in ("action_repeat", "image_size") if isinstance(theirs := getattr(env, "settings", None), Env) else ():
            if (given := getattr(theirs, key)) != (own := getattr(self.config.env, key)):
                raise UserError(f"this run has an env.{key} of {own}, and that environment has {given}")
        with self.make_env() if env is None else nullcontext(env) as env:
            return play(self.agent.policy(greedy=True), env, derive(seed, "evaluation"))

    def play_many(self, episodes: int, split: str = "test", kept: int = 0) -> list[Episode]:
        """Those of seeds 0, 1, ..., side by side, in the run's precision and on its kind of device if that is here.

        Only the first `kept` hold their records.
        """
        runtime = self.config.runtime
        where = runtime.device.partition(":")[0] if torch.cuda.device_count() else "cpu"
        here = Runtime(device=where, precision=runtime.precision)
        hardware, agent = device.set_up(here), self._load_agent()
        agent.to(hardware.device).compute_in(hardware.dtype)
        graphs = hardware.device.type == "cuda" and runtime.cuda_graphs
        device.render_beside(self.config, hardware.device)
        with ExitStack() as stack:
            envs = [stack.enter_context(self.make_env(split)) for _ in range(width_for(self.config.task, episodes))]
            player = Player(agent.policy(greedy=True), envs, hardware.device, graphs)
            return player.play([derive(seed, "evaluation") for seed in range(episodes)], kept)

    @torch.no_grad()
    def reconstruct(self, episode: Episode) -> dict[str, np.ndarray]:
        """uint8 pictures, by kind, of what the model keeps of each frame. Empty without a decoder."""
        pictures = self.agent.reconstruct(_tensors(episode), torch.Generator().manual_seed(0))
        return {kind: _bytes(x) for kind, x in pictures.items()}

    @torch.no_grad()
    def imagine(self, episode: Episode, context: int = CONTEXT) -> np.ndarray | None:
        """The model sees `context` frames, and then draws the rest from the actions alone. None without a decoder."""
        if not 2 <= context <= len(episode.records["image"]):
            raise UserError(f"context should be from 2 to the episode's {len(episode.records['image'])} frames")
        pictures = self.agent.imagine(_tensors(episode), context, torch.Generator().manual_seed(0))
        return None if pictures is None else _bytes(pictures)

    def probe(self, segments: int = 48) -> dict[str, float]:
        """What the policy's latent holds of the body and of the video; see probes.py. Empty for other tasks."""
        if not (self.agent.learns and find_task(self.config.task).suite == "control"):
            return {}
        with closing(self.make_env()) as env:
            return probe(self.agent.policy(greedy=True), env, segments)

    @torch.no_grad()
    def diagnose(self, episodes: list[Episode]) -> dict[str, float]:
        """The agent's own diagnostics, and the first episode's reconstruction error on and off the body."""
        found = self.agent.diagnose([_tensors(episode) for episode in episodes], torch.Generator().manual_seed(0))
        body, frames = episodes[0].masks, episodes[0].records["image"]
        if body is not None and (pictures := self.reconstruct(episodes[0])):
            error = np.square(pictures["reconstruction"] / 255 - frames / 255)
            found |= {"error_on_body": error[body].mean(), "error_on_background": error[~body].mean()}
        return found


def load_run(folder: Path | str) -> Run:
    """Open a run folder. Nothing in it is executed, and its snapshot is not needed."""
    return Run(Path(folder))


def check_clips(run: Run) -> None:
    """Or its "test" return could be one on clips that it trained on."""
    if videos_digest(run.trusted_config()) != run.info["videos"]:
        raise UserError(f"the clips that {run.folder} names are no longer those that it trained with")


def evaluate(run: Run, folder: Path, episodes: int) -> None:
    """Write the final policy's returns to evaluation.json, and frames with decodings to pictures.npz."""
    check_clips(run)
    folder.mkdir(parents=True, exist_ok=True)
    played = {split: run.play_many(episodes, split, DIAGNOSED * (split == "test")) for split in splits(run.config)}
    returns = {split: [episode.stats["reward"] for episode in own] for split, own in played.items()}
    for split, own in returns.items():
        say(f"final policy, {split}: mean return {np.mean(own):.2f} over {episodes} episodes")
    with run.make_env() as env:  # random play, so that every method is shown the same frames
        shown = play(Policy(run.agent.actions), env, derive(0, "pictures"))
    diagnostics = run.diagnose(played["test"][:DIAGNOSED]) | run.probe(segments=min(48, 4 * episodes))
    write_json(folder / "evaluation.json", {"returns": returns, "diagnostics": diagnostics})
    np.savez_compressed(folder / "pictures.npz", **_pictures(run, shown))


def _pictures(run: Run, episode: Episode) -> dict[str, Any]:
    """Eight frames from the whole episode, and under `clip_` up to eight from its start."""
    length = len(episode.records["image"])
    steps = np.linspace(0, length, 9, endpoint=False)[1:].astype(int)
    whole = {"frame": episode.records["image"]} | run.reconstruct(episode)
    chosen = {"step": steps * run.config.env.action_repeat} | {kind: x[steps] for kind, x in whole.items()}
    clip = episode.clip(0, CLIP_STEPS[-1] + 1)
    length = len(clip.records["image"])
    steps, open_loop = CLIP_STEPS[length > CLIP_STEPS], run.imagine(clip, min(CONTEXT, length))
    kinds = {"frame": clip.records["image"], "open_loop": open_loop} | run.reconstruct(clip)
    return chosen | {"clip_step": steps} | {f"clip_{kind}": x[steps] for kind, x in kinds.items() if x is not None}
