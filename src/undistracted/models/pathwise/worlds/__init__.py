"""What the pathwise learner needs of a world model.

`world.model=NAME` selects the module NAME here. It defines one subclass of `World`, and may define a `Section` called
`Settings`, whose keys are `world.NAME.KEY`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import Named, plugins
from undistracted.models.fast.fusion import fused
from undistracted.models.pathwise.layers import Head
from undistracted.models.pathwise.rssm import Filter, Transition


class Batch(NamedTuple):
    """(T, B) steps of single episodes. With fewer frames than actions, a model predicts the rest."""

    pixels: Tensor
    action: Tensor
    reward: Tensor  # (T, B, 1)


@fused
def squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The negative log-likelihood under a unit Gaussian, without its constant: summed within a step, then averaged."""
    return F.mse_loss(prediction, target, reduction="sum") / (2 * target.shape[0] * target.shape[1])


class World(nn.Module):
    """The behaviour sees only `dynamics` and `reward`, whose states are the first entries of `filter`'s."""

    encoder: nn.Module  # these two are all that acting runs
    filter: Filter
    reward: Head
    updates: Tensor

    def __init__(self, config: Config, actions: int):
        super().__init__()
        self.settings, self.own = config.world, plugins.settings("worlds", config.world.model, config.world.own)
        self.register_buffer("updates", torch.zeros((), dtype=torch.long))

    @staticmethod
    def check(config: Config, own: Any) -> None:
        """Raises a `UserError` if the model cannot have these settings."""

    @property
    def dynamics(self) -> Transition:
        return cast(Transition, self.filter)

    def reward_head(self, width: int) -> Head:
        return Head(width, self.settings.units, self.settings.reward_layers, 1)

    def groups(self) -> dict[str, list[nn.Module]]:
        """Each has an optimiser and a clip of its own. One called `adversary` learns only from `adversary_losses`."""
        return {"model": [self]}

    def observe(self, batch: Batch, generator: torch.Generator) -> Named:
        """Whatever the losses and pictures need, with the behaviour's states under `states`."""
        raise NotImplementedError

    def adversary_losses(self, batch: Batch, seen: Named) -> Iterator[Tensor]:
        """The adversary takes a step on each, before the model's losses are computed."""
        yield from ()

    def losses(self, batch: Batch, seen: Named) -> tuple[Named, Named]:
        """Weighted scalars, whose sum is minimised; and diagnostics."""
        raise NotImplementedError

    def pictures(self, seen: Named) -> Named:
        """Pixels by kind, with the whole frame under `reconstruction`. A mask is grey, from -0.5 to 0.5."""
        return {}


INTERFACES = (World,)
