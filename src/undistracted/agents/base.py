"""What the training loop needs from a learner, and the simplest one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models.distributions import ActionSpace, draw
from undistracted.models.world_model import Named


class Update(NamedTuple):
    metrics: Named  # scalars, still on the device
    latents: Named  # fresh values (T, B, ...) of the stored state, for all records but the first
    surprise: Tensor  # the model's loss at each of those records, for Curious Replay


class Policy(nn.Module):
    """Acts uniformly at random. Subclasses keep whatever else they need in the state."""

    def __init__(self, actions: ActionSpace):
        super().__init__()
        self.actions = actions

    def initial(self, count: int) -> Named:
        """The state before the first frame. Every state holds the latest `action`."""
        return {"action": torch.zeros(count, self.actions.size)}

    def forward(self, inputs: Named, generator: torch.Generator) -> Named:
        """The next state, from the last one together with a record's `image` and `is_first`."""
        noise = torch.rand(inputs["action"].shape, generator=generator, device=generator.device)
        return {"action": draw(torch.ones_like(noise), noise) if self.actions.discrete else 2 * noise - 1}


class Agent(nn.Module):
    learns = True
    history = 0  # records that a window needs before its first, for stacks of frames
    phases = 1  # kinds of update, which take turns

    def __init__(self, config: Config, actions: ActionSpace):
        super().__init__()
        self.config, self.actions = config, actions

    def policy(self, greedy: bool = False) -> Policy:
        """A policy that shares this agent's weights. A greedy one takes the mean of continuous actions."""
        raise NotImplementedError

    def updates_due(self, records: int, decisions: int) -> int:
        """How many updates should have happened by now. Records are decisions and episodes' first frames."""
        return 0

    def stored(self) -> dict[str, torch.dtype]:
        """The parts of the policy's state that replay keeps, and as what."""
        return {"action": torch.float32}

    def prepare(self, device: torch.device, dtype: torch.dtype) -> None:
        """Get ready to learn: move to the device, make optimisers, and lower the precision."""

    def update(self, window: Named, generator: torch.Generator, phase: int = 0) -> Update:
        """Learn from (history + 1 + T, B) consecutive records. Shapes are fixed, and nothing visits the host."""
        raise NotImplementedError

    def weights(self) -> Named:
        """What a fresh, unprepared agent needs in order to become this one."""
        return self.state_dict()

    def reconstruct(self, episode: Named, generator: torch.Generator) -> Named:
        """Pictures in [0, 1] of what the agent keeps of (T, 1) records, if it can draw any."""
        return {}

    def diagnose(self, episodes: list[Named], generator: torch.Generator) -> dict[str, float]:
        """Whatever needs whole episodes of (T, 1) records to tell a healthy model from a collapsed one."""
        return {}


class RandomAgent(Agent):
    learns = False

    def policy(self, greedy: bool = False) -> Policy:
        return Policy(self.actions)
