"""Steps environments in lockstep and turns what they return into records."""

import zlib
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from undistracted.console import say
from undistracted.models.distributions import ActionSpace
from undistracted.training.seeds import derive


def action_space(env: gym.Env) -> ActionSpace:
    space = env.action_space
    if isinstance(space, gym.spaces.Discrete):
        return ActionSpace(int(space.n), discrete=True)
    return ActionSpace(gym.spaces.flatdim(space), discrete=False)


class Stream:
    """One environment's unbroken records. An episode of L actions gives L + 1 of them.

    A record holds a frame, the reward received on arriving there, and the frame's flags.
    """

    def __init__(self, env: gym.Env, seed: int):
        self.env, self.seed, self.discrete = env, seed, action_space(env).discrete
        self.episode, self.done = 0, True
        self.actions: list[Any] = []
        self.stats: dict[str, Any] = {"length": 0}
        self._image = np.zeros(0)
        self.info: dict[str, Any] = {}  # the environment's, for the latest record

    def step(self, action: np.ndarray) -> dict[str, Any]:
        """The next record. After an episode's last one, the action is ignored."""
        if self.done:
            return self._reset(self.episode + 1)
        return self._act(int(action.argmax()) if self.discrete else action.clip(-1, 1).tolist())

    def _reset(self, episode: int) -> dict[str, Any]:
        self._image, self.info = self.env.reset(seed=derive(self.seed, "episode", episode))
        self.episode, self.done, self.actions, self.stats = episode, False, [], {"length": 0, "reward": 0.0}
        return {
            "image": self._image,
            "reward": np.float32(0),
            "is_first": True,
            "is_last": False,
            "is_terminal": False,
        }

    def _act(self, action: Any) -> dict[str, Any]:
        self._image, reward, terminated, truncated, self.info = self.env.step(np.array(action))
        self.done = bool(terminated or truncated)
        self.actions.append(action)
        self.stats["length"] += self.info.get("env_steps", 1)
        self.stats["reward"] = round(self.stats["reward"] + float(reward), 9)
        self.stats |= self.info.get("stats", {})
        flags = {"is_first": False, "is_last": self.done, "is_terminal": bool(terminated)}
        return {"image": self._image, "reward": np.float32(reward)} | flags

    def mark(self) -> list[Any]:
        """What a deterministic environment repeats."""
        return [self.done, self.stats["length"], self.stats.get("reward"), zlib.crc32(self._image.tobytes())]

    def restore(self, episode: int, actions: list[Any], mark: list[Any] | None = None) -> int:
        """Play the episode again. If that does not bring it back it is given up, and its steps are returned."""
        if episode:
            self._reset(episode)
        for action in actions:
            if not self.done:
                self._act(action)
        if mark in (None, self.mark()):
            return 0
        self.done = True
        return 0 if mark is None or mark[0] else mark[1]


class Collector:
    def __init__(self, envs: Sequence[gym.Env], seed: int):
        self.streams = [Stream(env, derive(seed, "environment", i)) for i, env in enumerate(envs)]
        self.episodes = 0
        self._finished_steps = 0

    @property
    def env_steps(self) -> int:
        return self._finished_steps + sum(s.stats["length"] for s in self.streams if not s.done)

    def step(self, actions: np.ndarray) -> tuple[dict[str, np.ndarray], list[dict[str, Any]]]:
        """One record per environment, and the stats of the episodes that just ended."""
        records = [stream.step(action) for stream, action in zip(self.streams, actions)]
        ended = []
        for stream in self.streams:
            if stream.done:
                self.episodes += 1
                self._finished_steps += stream.stats["length"]
                ended.append({"episode": self.episodes} | stream.stats)
        return {key: np.array([record[key] for record in records]) for key in records[0]}, ended

    def state_dict(self) -> dict[str, Any]:
        streams = [[stream.episode, stream.actions, stream.mark()] for stream in self.streams]
        return {"episodes": self.episodes, "finished_steps": self._finished_steps, "streams": streams}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.episodes, self._finished_steps = state["episodes"], state["finished_steps"]
        if given_up := sum(stream.restore(*saved) for stream, saved in zip(self.streams, state["streams"])):
            self._finished_steps += given_up
            say("This environment does not repeat itself after reset(seed=...), so the run resumes with new episodes.")
