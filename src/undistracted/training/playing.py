"""Whole episodes of a policy, outside training, played side by side."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from undistracted.agents.base import Policy
from undistracted.envs.tasks import TASKS
from undistracted.models import Named
from undistracted.training.collector import Stream
from undistracted.training.graphs import Graphed

SIDE_BY_SIDE = 16  # at most; more would gain little, and each environment takes memory


@dataclass(frozen=True)
class Episode:
    records: dict[str, np.ndarray]  # image, action, reward and flags, each (decisions + 1, ...)
    stats: dict[str, Any]  # as in stats.jsonl
    masks: np.ndarray | None  # the body's pixels, if a video is behind it

    def clip(self, start: int, length: int) -> "Episode":
        """Some consecutive records, as if an episode began there."""
        part = slice(start, start + length)
        records = {key: x[part].copy() for key, x in self.records.items()}
        records["is_first"][0] = True
        return Episode(records, self.stats, None if self.masks is None else self.masks[part])


def width_for(task: str, episodes: int) -> int:
    """The fewest environments that play so many episodes in the fewest rounds. A user's own may be costly to open."""
    rounds = math.ceil(episodes / SIDE_BY_SIDE) if task in TASKS else episodes
    return math.ceil(episodes / rounds)


class Player:
    """An episode depends on its seed alone, and but for rounding not on those that are played beside it."""

    def __init__(self, policy: Policy, envs: Sequence[gym.Env], device: torch.device, graphs: bool = False):
        self.policy, self.envs, self.device = policy, envs, device
        self._act: Callable[[Named], Named] = Graphed(self._step).wait_for if graphs else self._step

    @torch.no_grad()
    def _step(self, inputs: Named) -> Named:
        noise = {key.removeprefix("noise/"): x for key, x in inputs.items() if key.startswith("noise/")}
        return self.policy.step({key: x.to(self.device) for key, x in inputs.items()}, noise)

    def play(self, seeds: Sequence[int], kept: int = 0, decisions: int | None = None) -> list[Episode]:
        """Only the first `kept` keep their records. With `decisions`, they are cut short."""
        episodes = list[Episode]()
        for start in range(0, len(seeds), len(self.envs)):
            own = seeds[start : start + len(self.envs)]
            streams = [Stream(env, seed) for env, seed in zip(self.envs, own)]
            steps: list[list[dict[str, Any]]] = [[] for _ in own]
            for rows in islice(self._steps(streams), None if decisions is None else decisions + 1):
                for i, row in rows.items():
                    if start + i < kept:
                        steps[i].append(row)
            episodes += map(_episode, steps, streams)
        return episodes

    def _steps(self, streams: list[Stream]) -> Iterator[dict[int, dict[str, Any]]]:
        """Each step's records, by stream. The policy always gets every row, so that its shapes are fixed."""
        width, state = len(self.envs), self.policy.initial(len(self.envs))
        generators = [torch.Generator(self.device).manual_seed(stream.seed) for stream in streams]
        actions, playing = state["action"].numpy(), list(range(len(streams)))
        latest: dict[int, dict[str, Any]] = {}
        while playing:
            for i in playing:
                latest[i] = streams[i].step(actions[i])
                latest[i]["noise"] = self.policy.noise(1, generators[i])
            rows = [latest.get(i, latest[0]) for i in range(width)]
            inputs = {key: torch.from_numpy(np.array([row[key] for row in rows])) for key in ("image", "is_first")}
            inputs |= {f"noise/{key}": torch.cat([row["noise"][key] for row in rows]) for key in rows[0]["noise"]}
            state = self._act(state | inputs)
            actions = state["action"].cpu().numpy()
            yield {i: latest[i] | {"action": actions[i], "mask": streams[i].info.get("mask")} for i in playing}
            playing = [i for i in playing if not streams[i].done]


def _episode(steps: list[dict[str, Any]], stream: Stream) -> Episode:
    columns = {key: [step[key] for step in steps] for key in (steps[0] if steps else ()) if key != "noise"}
    masks = columns.pop("mask", [None])
    records = {key: np.array(column) for key, column in columns.items()}
    return Episode(records, stream.stats, None if masks[0] is None else np.array(masks))


def play(policy: Policy, env: gym.Env, seed: int, decisions: int | None = None) -> Episode:
    """One episode, on the CPU."""
    return Player(policy, [env], torch.device("cpu")).play([seed], 1, decisions)[0]
