"""One step of training: collect a record from each environment, then do the updates that are due."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from undistracted import agents
from undistracted.agents.base import Agent, Update
from undistracted.config import Config
from undistracted.models import Named
from undistracted.schema import UserError
from undistracted.training import device
from undistracted.training.collector import Collector, action_space
from undistracted.training.engine import make_engine
from undistracted.training.playing import Player
from undistracted.training.replay import Replay
from undistracted.training.samplers import SAMPLERS
from undistracted.training.seeds import derive

LOWER_RATES = "the last snapshot is from before that. Try lower learning rates in a new run."


def example_record(agent: Agent) -> Named:
    """What replay holds of one step of each environment."""
    size, count = agent.config.env.image_size, agent.config.env.count
    state = agent.policy().initial(count)
    record = {key: state[key].to(dtype) for key, dtype in agent.stored().items()}
    record |= {"image": torch.zeros(count, size, size, 3, dtype=torch.uint8), "reward": torch.zeros(count)}
    return record | dict.fromkeys(("is_first", "is_last", "is_terminal"), torch.zeros(count, dtype=torch.bool))


def blank_window(agent: Agent) -> Named:
    """Zeros in the shape of what an update learns from."""
    return {key: x.new_zeros(*agent.windows.shape, *x.shape[1:]) for key, x in example_record(agent).items()}


class Trainer:
    def __init__(self, config: Config, envs: Sequence[gym.Env], folder: Path):
        self.config, self.collector = config, Collector(envs, config.seed)
        actions = action_space(envs[0])
        if config.continuous_only and actions.discrete:
            raise UserError(f"{config.method} needs continuous actions, and those of {config.task} are discrete")
        with torch.device("meta"):
            device.check_memory(agents.build(config, actions), config.runtime)
        self.agent = agents.build(config, actions, derive(config.seed, "weights"))
        self.planned_updates = agents.planned_updates(config)
        self.hardware = device.set_up(config.runtime, device.repays_compiling(config))
        self.engine = make_engine(self.agent, self.hardware)
        self.state = self.engine.policy.initial(len(envs))

        example, expected = example_record(self.agent), config.expected_records
        self.replay_bytes = expected * sum(x[0].nbytes for x in example.values())
        self.replay_home, allocate = device.replay_home(self.replay_bytes, self.hardware.device, folder)
        self.replay = Replay(example, config.replay.capacity, expected, allocate)
        sampler = SAMPLERS[config.replay.sampler]
        self.sampler = sampler(self.replay, config.replay, derive(config.seed, "replay"), self.agent.windows)

        self.updates = 0
        self._running: tuple[np.ndarray, Update] | None = None
        self._names: list[str] = []
        self._sums = torch.zeros(())
        self._summed = 0

    def step(self) -> list[dict[str, Any]]:
        """Returns the stats of the episodes that ended."""
        if not np.isfinite(actions := self.state["action"].cpu().numpy()).all():  # before a simulator chokes on it
            self.settle()
            self.metrics()
            raise UserError(f"the actor's weights stopped being finite by update {self.updates}; {LOWER_RATES}")
        arrays, ended = self.collector.step(actions)
        record = {key: torch.from_numpy(x) for key, x in arrays.items()}
        self.state = self.engine.act(self.state | {key: record[key] for key in ("image", "is_first")})
        if ended:  # nothing follows an episode's last frame
            if record["is_terminal"].any() and not self.agent.terminates:
                raise UserError(f"{self.config.method} has no model of termination, and an episode has terminated")
            self.state["action"] *= ~record["is_last"].to(self.hardware.device)[:, None]
        if self.agent.learns:
            self.replay.add(record | self.state)
            decisions = self.replay.count - sum(stream.episode for stream in self.collector.streams)
            while self.updates < self.agent.updates_due(self.config, self.replay.count, decisions):
                self.update()
        return ended

    def update(self) -> None:
        self.settle()
        numbers = self.sampler.sample()
        self._running = numbers[1:], self.engine.update(self.replay.read(numbers), self.agent.phase(self.updates))
        self.updates += 1
        if not self.engine.overlaps:
            self.settle()

    def settle(self) -> None:
        """Wait for the running update, if any, and take in its results."""
        if self._running is None:
            return
        (numbers, update), self._running = self._running, None
        self.engine.wait()
        if update.latents:
            self.replay.write(numbers, update.latents)
        self.sampler.trained(numbers, update.surprise)
        if list(update.metrics) != self._names:  # another kind of update has begun
            self._names, self._sums, self._summed = list(update.metrics), torch.zeros(()), 0
        self._sums = self._sums + torch.stack(list(update.metrics.values()))
        self._summed += 1

    def player(self, envs: Sequence[gym.Env]) -> Player:
        """For evaluation, with the agent's weights as they are when it plays."""
        return Player(self.agent.policy(greedy=True), envs, self.hardware.device, self.engine.graphs)

    def metrics(self, reset: bool = False) -> dict[str, float]:
        """Means over the updates since the last reset. Raises if one is not finite."""
        means = dict(zip(self._names, (self._sums / self._summed).tolist())) if self._summed else {}
        if broken := [name for name, value in means.items() if not math.isfinite(value)]:
            raise UserError(f"{', '.join(broken)} stopped being finite by update {self.updates}; {LOWER_RATES}")
        if reset:
            self._sums, self._summed = torch.zeros(()), 0
        return means

    def state_dict(self) -> dict[str, Any]:
        self.settle()
        self.metrics()
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        metrics = {"names": self._names, "sums": self._sums, "count": self._summed}
        return parts | {"state": self.state, "updates": self.updates, "metrics": metrics}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        saved: Named = {key: x.read() for key, x in state["state"].items()}
        self.state = {key: saved[key].to(x.dtype) for key, x in self.state.items()}
        self.updates, metrics = state["updates"], state["metrics"]
        self._names, self._summed = metrics["names"], metrics["count"]
        self._sums = metrics["sums"].read().to(self.hardware.device)

    def _parts(self) -> dict[str, Any]:
        return {
            "engine": self.engine,
            "collector": self.collector,
            "replay": self.replay,
            "sampler": self.sampler,
        }
