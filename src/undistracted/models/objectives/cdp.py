"""Continuous deterministic representation prediction (Hauri and Zenke, Dreamer-CDP)."""

import torch
from torch import Tensor

from undistracted.models import Named
from undistracted.models.dreamer.world_model import Filtered, WorldModel
from undistracted.models.fast.fusion import fused
from undistracted.models.layers import MLP
from undistracted.models.objectives import Objective
from undistracted.schema import Natural, Section, Weight


class Settings(Section):
    scale: Weight = 500.0
    units: Natural = 0  # of the predictor's hidden layer; 0 for the embedding's width


def cosine_distance(a: Tensor, b: Tensor) -> Tensor:
    """1 - cos, in float32. It is 1, with finite gradients, where a vector is zero."""
    a, b = (x.float() * x.float().square().sum(-1, keepdim=True).clamp(min=1e-8).rsqrt() for x in (a, b))
    return 1 - (a * b).sum(-1)


class CDP(Objective):
    rate = "dynamics"

    def __init__(self, settings: Settings, world: WorldModel):
        super().__init__(settings, world)
        embed = world.encoder.width
        self.predictor = MLP(world.config.network.deter, settings.units or embed, 1, embed)

    def losses(self, seen: Filtered, world: WorldModel, generator: torch.Generator) -> tuple[Named, Named]:
        return self._losses(seen.state.deter, seen.embed.detach())

    @fused
    def _losses(self, deter: Tensor, target: Tensor) -> tuple[Named, Named]:
        """L_CDP of Eq. 2: h_t, which has not seen frame t, predicts sg(u_t)."""
        loss = cosine_distance(target, self.predictor(deter))
        # A collapsed encoder makes the loss small too, so it means something only beside this one.
        baseline = cosine_distance(target, target.float().mean((0, 1)))
        return {"cdp": loss}, {"cdp_batch_mean": baseline.mean()}
