"""A trained agent, loaded to play and to show what it sees."""

import sys
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from undistracted import agents
from undistracted.agents.base import Agent
from undistracted.compose import with_settings
from undistracted.config import Config, Env, Runtime, Videos
from undistracted.envs import check_distractions, env_of, videos_digest
from undistracted.envs.tasks import find_task
from undistracted.envs.videos import manifest_path, to_share
from undistracted.evaluation.probes import probe
from undistracted.models import Named
from undistracted.models.distributions import ActionSpace
from undistracted.runs.folder import CONFIG, WEIGHTS, Records, read_config, without_retired
from undistracted.runs.identity import own_code
from undistracted.schema import UserError, flatten, parse, to_dict, unknown
from undistracted.training import device
from undistracted.training.collector import action_space
from undistracted.training.playing import Episode, Player, play, width_for
from undistracted.training.seeds import derive

CHANGEABLE: tuple[str, ...] = (
    "task",
    "background",
    "videos",
    "runtime.device",
    "runtime.precision",
    "evaluation.max_decisions",
)
CHANGEABLE += tuple(f"env.{key}" for key in ("colour_jitter", "camera_jitter", "random_scope", "effects", "meshes"))
CONTEXT = 5  # frames that a model sees before it predicts from actions alone


def _tensors(episode: Episode) -> Named:
    return {key: torch.from_numpy(x)[:, None] for key, x in episode.records.items()}


def _bytes(pictures: torch.Tensor) -> np.ndarray:
    return (255 * pictures[:, 0].clamp(0, 1)).round().byte().numpy()


@dataclass(frozen=True)
class Run(Records):
    """A run's records, and its agent."""

    changes: dict[str, Any] = field(default_factory=dict, hash=False)  # the caller's, to where it plays

    @cached_property
    def config(self) -> Config:
        stored = read_config(self.folder / CONFIG)
        if not self.changes:
            return stored
        other_source = self.changes.get("videos.source", stored.videos.source) != stored.videos.source
        values = with_settings(to_dict(stored) | ({"videos": {}} if other_source else {}), self.changes)
        config = parse(Config, values)
        check_distractions(config.task, config.background, config.env)
        if config.background == "standard" and any(key.startswith("videos.") for key in self.changes):
            raise UserError("videos are set, but no background shows them; add background=natural or random")
        return config

    def under(self, **settings: Any) -> "Run":
        """The same agent in other surroundings, as in `under(background="random", env={"camera_jitter": 0.2})`."""
        changes = flatten(settings)
        if isinstance(changes.get("videos"), str):
            changes["videos.source"] = changes.pop("videos")
        if "videos.test" in changes:  # and no clips of the run's are needed
            changes = {"videos.source": "folder", "videos.train": Videos.train} | changes
        if fixed := [key for key in changes if key not in CHANGEABLE and not key.startswith("videos.")]:
            raise UserError(f"a trained agent keeps its other settings: {unknown('key', fixed[0], CHANGEABLE)}")
        return Run(self.folder, self.changes | changes)

    def shareable(self) -> "Run":
        """In front of clips that may be published: itself, unless those are DMC-GB's."""
        videos = to_share(self.config.videos)
        same = videos == self.config.videos or self.config.background == "standard"
        return self if same else self.under(videos=to_dict(videos))

    def evaluate(self, episodes: int = 10, **settings: Any) -> list[float]:
        """The returns of so many episodes on test clips, `under` any other settings."""
        return [episode.stats["reward"] for episode in self.under(**settings).play_many(episodes)]

    def video(self, path: Path | str, seed: int = 0, **settings: Any) -> Episode:
        """Write an .mp4 or .gif of one episode, beside what the model keeps of it and imagines."""
        from undistracted.evaluation.film import record

        return record(self.under(**settings), Path(path), seed)

    @cached_property
    def agent(self) -> Agent:
        """In float32 on the CPU."""
        return self._load_agent()

    def _load_agent(self) -> Agent:
        self.check_code("encoders")
        agent = agents.build(without_retired(self.config), ActionSpace(**self.info["actions"]))
        try:
            agent.load_state_dict(load_file(self.folder / WEIGHTS))
        except (FileNotFoundError, SafetensorError) as error:
            raise UserError(f"{self.folder / WEIGHTS} is missing or damaged ({error})") from None
        return agent

    def make_env(self, split: str = "test") -> gym.Env:
        if "task" not in self.changes:
            self.check_code("task")
            self._check_trust()
        own_clips = self.config.videos.source == "folder" and not any(x.startswith("videos.") for x in self.changes)
        if own_clips and self.config.background != "standard" and self.info["videos"]:
            self.check_clips()
        env = env_of(self.trusted_config(), split)
        if action_space(env) != ActionSpace(**self.info["actions"]):
            env.close()
            raise UserError(f"{self.config.task} has other actions than this agent")
        return env

    def check_clips(self) -> None:
        """Or its "test" return could be one on clips that it trained on."""
        if videos_digest(self.trusted_config()) != self.info["videos"]:
            raise UserError(
                f"the clips that {self.folder} names are no longer those that it trained with. Restore them; "
                "`evaluate` and `video` also take `videos.test=FOLDER`."
            )

    def check_code(self, part: str) -> None:
        """Old weights would play through an edited encoder or in an edited task, and earn another return."""
        then, now = self.info.get("own_code", {}), own_code(self.config, [part])
        if changed := [name for name in now if then.get(name, now[name]) != now[name]]:
            raise UserError(
                f"{', '.join(changed)} changed since this run. Restore it or, if the edit changes no result, "
                f"run `undistracted keep {self.folder}`." + " Or name its task again." * (part == "task")
            )

    def _check_trust(self) -> None:
        """Gymnasium imports the module that a task names. The run may be a stranger's, who cannot know its digest."""
        module = self.config.task_module
        known = own_code(self.config, ["task"]).keys() & self.info.get("own_code", {}).keys()
        if module and module not in sys.modules and module not in known:
            raise UserError(f"this run's task comes from the module {module!r}. If you trust it, import it first.")

    def trusted_config(self) -> Config:
        """Its config, with the default host for clips that are not here yet, since its own address may be anyone's."""
        config = self.config
        if config.videos.url == Videos.url or "videos.url" in self.changes:
            return config
        here = manifest_path(config.videos, config.env.image_size).exists()
        return config if here else replace(config, videos=replace(config.videos, url=Videos.url))

    def play(self, seed: int = 0, env: gym.Env | None = None) -> Episode:
        """One episode, with random streams and by default clips that training never used."""
        for key in ("action_repeat", "image_size") if isinstance(theirs := getattr(env, "settings", None), Env) else ():
            if (given := getattr(theirs, key)) != (own := getattr(self.config.env, key)):
                raise UserError(f"this run has an env.{key} of {own}, and that environment has {given}")
        with self.make_env() if env is None else nullcontext(env) as env:
            return play(
                self.agent.policy(greedy=True), env, derive(seed, "evaluation"), self.config.evaluation.max_decisions
            )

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
            seeds = [derive(seed, "evaluation") for seed in range(episodes)]
            return player.play(seeds, kept, self.config.evaluation.max_decisions)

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
