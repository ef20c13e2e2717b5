"""Representation objectives. The key `objectives.NAME` selects the module NAME, of this package or of the project.

Such a module defines a `Section` called `Settings`, and one subclass of `Objective` (for Dreamer) or of
`Auxiliary` (for SAC).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.dreamer.world_model import Filtered, WorldModel
from undistracted.models.sac.vision import Gaussian
from undistracted.schema import UserError


class Objective(nn.Module):
    learner: ClassVar[str] = "dreamer"
    rate: ClassVar[str] = "heads"  # which of `optimizer.rates` trains its weights
    uses: ClassVar[tuple[str, ...]] = ()  # of reconstruction, negatives, actions, augmentation; for Table 1

    def __init__(self, settings: Any, world: WorldModel):
        super().__init__()
        self.settings = settings

    def losses(self, seen: Filtered, world: WorldModel, generator: torch.Generator) -> tuple[Named, Named]:
        """Named terms, each (T, B) or a scalar, which the agent multiplies by `settings.scale`; and diagnostics."""
        raise NotImplementedError

    def after_update(self, world: WorldModel) -> None:
        """Runs without gradients after each optimiser step, while all weights are their float32 masters."""


@dataclass(frozen=True)
class Encoded:
    """A batch of (L, B) consecutive transitions, each row within one episode. Latents are computed when asked for."""

    stacks: Tensor  # o_0 to o_L, uint8 (L + 1, B, H, W, 3 * frames)
    action: Tensor  # a_k
    reward: Tensor  # for a_k
    encoder: nn.Module
    slow_encoder: nn.Module

    @cached_property
    def posterior(self) -> Gaussian:
        """The encoder's distribution for o_k."""
        return self.encoder(self.stacks[:-1])

    @cached_property
    def target(self) -> Gaussian:
        """The slow encoder's for o_{k+1}, without a gradient."""
        with torch.no_grad():
            return self.slow_encoder(self.stacks[1:])


class Auxiliary(nn.Module):
    learner: ClassVar[str] = "sac"
    uses: ClassVar[tuple[str, ...]] = ()
    before_actor: ClassVar[bool] = False  # its step comes before those of the actor and the targets

    def __init__(self, settings: Any, config: Config, actions: int):
        super().__init__()
        self.settings = settings

    def losses(self, seen: Encoded, generator: torch.Generator) -> tuple[Named, Named]:
        """Named scalars, which the agent multiplies by the settings of the same names; and diagnostics."""
        raise NotImplementedError

    def weight(self, term: str) -> float:
        if term in ("critic", "actor") or not hasattr(self.settings, term):
            raise UserError(f"{type(self).__name__} returns a term named {term!r}, which is taken or has no setting")
        return getattr(self.settings, term)

    def decays(self) -> dict[nn.Module, float]:
        """The weight decay of those parts that have one."""
        return {}

    def follow(self) -> None:
        """Runs whenever the learner's own targets move."""

    def imagine(self, seen: Encoded, context: int) -> Tensor | None:
        """Images (L + 1, B, H, W, 3) in [0, 1], from the first `context` stacks and all the actions."""
        return None

    def pictures(self, seen: Encoded) -> Named:
        """Images (B, H, W, 3) in [0, 1] of each window's last frame, by kind."""
        return {}


INTERFACES = (Objective, Auxiliary)


def merged(terms: Named, own: Named, objective: nn.Module) -> Named:
    """An objective's terms beside the others, none of which it may replace."""
    if taken := {*terms, "viewer"} & own.keys():
        raise UserError(f"{type(objective).__name__} returns a term named {min(taken)!r}, which is taken; rename it")
    return terms | own
