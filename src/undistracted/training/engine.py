"""Runs an agent's two functions, acting and updating, as fast as the hardware allows."""

import copy
from functools import partial
from typing import Any

import torch

from undistracted.agents.base import Agent, Update
from undistracted.models import Named
from undistracted.models.fast.fusion import compiling
from undistracted.training.device import Hardware
from undistracted.training.graphs import Graphed
from undistracted.training.seeds import derive


class Engine:
    """The plain way: call the functions. Compiled or not, they are the same code."""

    graphs = overlaps = False

    def __init__(self, agent: Agent, hardware: Hardware):
        agent.prepare(hardware.device, hardware.dtype)
        self.agent, self.hardware, self.policy = agent, hardware, agent.policy()
        self.generators = {
            purpose: torch.Generator(hardware.device).manual_seed(derive(agent.config.seed, purpose))
            for purpose in ("acting", "learning")
        }

    def _moved(self, tensors: Named) -> Named:
        return {key: x.to(self.hardware.device) for key, x in tensors.items()}

    def act(self, inputs: Named) -> Named:
        """The policy's next state. The next call may overwrite it."""
        with torch.no_grad(), compiling(self.hardware.compile):
            return self.policy(self._moved(inputs), self.generators["acting"])

    def update(self, window: Named, phase: int) -> Update:
        """Start an update. Call `wait` before reading the result, and before the next update."""
        with compiling(self.hardware.compile):
            return self.agent.update(self._moved(window), self.generators["learning"], phase)

    def wait(self) -> None:
        """Let the running update finish."""

    def state_dict(self) -> dict[str, Any]:
        generators = {name: generator.get_state() for name, generator in self.generators.items()}
        return {
            "agent": self.agent.state_dict(),
            "generators": generators,
            "device": self.hardware.device.type,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.agent.load_state_dict({key: saved.read() for key, saved in state["agent"].items()})
        if state["device"] == self.hardware.device.type:  # CPUs and GPUs have different generators
            for name, generator in self.generators.items():
                generator.set_state(state["generators"][name].read())


class CudaEngine(Engine):
    """Each function is one CUDA graph. With `overlap`, a copy of the policy acts during updates."""

    graphs = True

    def __init__(self, agent: Agent, hardware: Hardware):
        super().__init__(agent, hardware)
        self.overlaps = agent.config.runtime.overlap
        self._act = Graphed(super().act, self.generators["acting"], priority=-1)
        phases = (partial(Engine.update, self, phase=phase) for phase in range(agent.phases))
        self._updates = [Graphed(update, self.generators["learning"]) for update in phases]
        self._learned = list(self.policy.state_dict().values())
        if self.overlaps:
            self.policy = copy.deepcopy(self.policy)
        self._acting = list(self.policy.state_dict().values())

    def act(self, inputs: Named) -> Named:
        return self._act.wait_for(inputs)

    def update(self, window: Named, phase: int) -> Update:
        self._refresh_policy()  # here and not in `wait`, so that the moment of a snapshot changes no action
        return self._updates[phase](window)

    def wait(self) -> None:
        for update in self._updates:
            update.join()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._refresh_policy()

    def _refresh_policy(self) -> None:
        if self.overlaps:
            torch._foreach_copy_(self._acting, self._learned)


def make_engine(agent: Agent, hardware: Hardware) -> Engine:
    graphs = hardware.device.type == "cuda" and agent.config.runtime.cuda_graphs and agent.learns
    return (CudaEngine if graphs else Engine)(agent, hardware)
