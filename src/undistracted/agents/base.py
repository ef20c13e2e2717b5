"""What the training loop needs from a learner, and the simplest one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.distributions import ActionSpace, draw
from undistracted.models.layers import lower_precision
from undistracted.models.optimizer import MasterWeightOptimizer


class Update(NamedTuple):
    metrics: Named  # scalars, still on the device
    latents: Named  # fresh values (T, B, ...) of the stored state, for all records but the first
    surprise: Tensor  # the model's loss at each of those records, for Curious Replay


class Windows(NamedTuple):
    """What a batch holds: rows of `history` records, a first record, and as many more as the longest group needs."""

    history: int
    groups: tuple[tuple[int, int], ...]  # so many rows, of which so many transitions are used

    @property
    def shape(self) -> tuple[int, int]:
        rows, transitions = zip(*self.groups)
        return self.history + 1 + max(transitions), sum(rows)


class Policy(nn.Module):
    """Acts uniformly at random. Subclasses keep whatever else they need in the state."""

    def __init__(self, actions: ActionSpace):
        super().__init__()
        self.actions = actions

    def initial(self, count: int) -> Named:
        """The state before the first frame. Every state holds the latest `action`."""
        return {"action": torch.zeros(count, self.actions.size)}

    def latent(self, state: Named) -> Tensor:
        """What the actor reads of a state."""
        raise NotImplementedError

    def noise(self, count: int, generator: torch.Generator) -> Named:
        """All the randomness of one step, with a row for each environment."""
        return {"uniform": torch.rand(count, self.actions.size, generator=generator, device=generator.device)}

    def step(self, inputs: Named, noise: Named) -> Named:
        """The next state, from the last one together with a record's `image` and `is_first`."""
        uniform = noise["uniform"]
        return {"action": draw(torch.ones_like(uniform), uniform) if self.actions.discrete else 2 * uniform - 1}

    def forward(self, inputs: Named, generator: torch.Generator) -> Named:
        return self.step(inputs, self.noise(len(inputs["action"]), generator))


class Agent(nn.Module):
    learns = True
    terminates = True  # it can learn from episodes that end before their time limit
    phases = 1  # kinds of update

    def __init__(self, config: Config, actions: ActionSpace):
        super().__init__()
        self.config, self.actions = config, actions
        self.windows = Windows(0, ((config.replay.batch_size, config.replay.batch_length),))

    def policy(self, greedy: bool = False) -> Policy:
        """A policy that shares this agent's weights. A greedy one takes the mean of continuous actions."""
        raise NotImplementedError

    @staticmethod
    def updates_due(config: Config, records: int, decisions: int) -> int:
        """How many updates should have happened by now. Records are decisions and episodes' first frames."""
        return 0

    def phase(self, updates: int) -> int:
        """The kind of update that follows so many."""
        return updates % self.phases

    def stored(self) -> dict[str, torch.dtype]:
        """The parts of the policy's state that replay keeps, and as what."""
        return {"action": torch.float32}

    def prepare(self, device: torch.device, dtype: torch.dtype) -> None:
        """Get ready to learn: move to the device, make optimisers, and lower the precision."""
        self.to(device)
        self.make_optimizers()
        self.compute_in(dtype)

    def make_optimizers(self) -> None:
        """While the weights are still float32."""

    def compute_in(self, dtype: torch.dtype) -> None:
        lower_precision(self, dtype)

    def update(self, window: Named, generator: torch.Generator, phase: int = 0) -> Update:
        """Learn from records in the shape of `windows`. Shapes are fixed, and nothing visits the host."""
        raise NotImplementedError

    def weights(self) -> Named:
        """What a fresh, unprepared agent needs in order to become this one."""
        optimizers = [module for module in self.modules() if isinstance(module, MasterWeightOptimizer)]
        masters = {w: master for o in optimizers for w, master in zip(o.weights, o.masters)}
        state = self.state_dict(keep_vars=True)
        own = {k: masters.get(x, x).detach() for k, x in state.items() if not k.startswith("optimizers.")}
        return {key: x.float() if x.is_floating_point() else x for key, x in own.items()}

    def reconstruct(self, episode: Named, generator: torch.Generator) -> Named:
        """Pictures in [0, 1] of what the agent keeps of (T, 1) records, if it can draw any."""
        return {}

    def imagine(self, episode: Named, context: int, generator: torch.Generator) -> Tensor | None:
        """Such pictures of the first `context` frames, and then of what it expects from the actions alone."""
        return None

    def diagnose(self, episodes: list[Named], generator: torch.Generator) -> dict[str, float]:
        """Whatever needs whole episodes of (T, 1) records to tell a healthy model from a collapsed one."""
        return {}


class RandomAgent(Agent):
    learns = False

    def policy(self, greedy: bool = False) -> Policy:
        return Policy(self.actions)
