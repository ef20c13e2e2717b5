"""R2-Dreamer's redundancy reduction: Barlow Twins (arXiv 2103.03230) between the state and the embedding."""

import torch
from torch import Tensor

from undistracted.models import Named
from undistracted.models.dreamer.world_model import Filtered, WorldModel
from undistracted.models.fast.fusion import fused
from undistracted.models.layers import Linear
from undistracted.models.objectives import Objective
from undistracted.schema import Section, Weight


class Settings(Section):
    scale: Weight = 0.05
    redundancy: Weight = 5e-4  # of the correlations between different dimensions


@fused
def barlow_loss(projection: Tensor, target: Tensor, redundancy: float) -> Tensor:
    """sum_i (C_ii - 1)^2 + redundancy * sum_{i != j} C_ij^2, where C correlates two (samples, E) batches."""
    a, b = ((x - x.mean(0)) / (x.std(0) + 1e-8) for x in (projection.float(), target.float()))
    correlation = a.T @ b / len(a)
    diagonal = (a * b).mean(0)
    return (diagonal - 1).square().sum() + redundancy * (correlation.square().sum() - diagonal.square().sum())


class RedundancyReduction(Objective):
    def __init__(self, settings: Settings, world: WorldModel):
        super().__init__(settings, world)
        self.project = Linear(world.rssm.width, world.encoder.width)  # standardising cancels its bias

    def losses(self, seen: Filtered, world: WorldModel, generator: torch.Generator) -> tuple[Named, Named]:
        """Unlike CDP's predictor, the projection reads z_t, which has seen the frame."""
        projection, target = self.project(seen.features).flatten(0, 1), seen.embed.detach().flatten(0, 1)
        return {"barlow": barlow_loss(projection, target, self.settings.redundancy)}, {}
