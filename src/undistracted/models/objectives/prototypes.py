"""DreamerPro's prototypes (Deng, Jang and Ahn, arXiv 2110.14565), reimplemented on DreamerV3."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.models import Named
from undistracted.models.augmentation import random_shift
from undistracted.models.dreamer.rssm import State
from undistracted.models.dreamer.world_model import Filtered, WorldModel
from undistracted.models.layers import Linear, Slow
from undistracted.models.objectives import Objective
from undistracted.schema import Count, Fraction, Natural, Positive, Section, Weight


class Settings(Section):
    scale: Weight = 1.0
    norm_weight: Weight = 1.0
    count: Count = 2500
    width: Count = 32
    temperature: Positive = 0.1
    sinkhorn_epsilon: Positive = 0.05
    freeze_updates: Natural = 10_000  # the prototypes do not learn during these
    slow_rate: Fraction = 0.05
    shift_pixels: Natural = 3


def sinkhorn(logits: Tensor) -> Tensor:
    """Soft assignments (samples, prototypes) that use all prototypes about equally. Rows sum to 1."""
    samples, prototypes = logits.shape
    for _ in range(3):
        logits = logits.log_softmax(0) - math.log(prototypes)
        logits = logits.log_softmax(1) - math.log(samples)
    return samples * logits.exp()


class Prototypes(Objective):
    uses = ("augmentation",)
    updates: Tensor

    def __init__(self, settings: Settings, world: WorldModel):
        super().__init__(settings, world)
        self.prototypes = nn.Parameter(F.normalize(torch.randn(settings.count, settings.width), dim=-1))
        self.project_embed = Linear(world.encoder.width, settings.width)
        self.project_state = Linear(world.rssm.width, settings.width)
        self.slow_encoder = Slow(world.encoder, settings.slow_rate)
        self.slow_project = Slow(self.project_embed, settings.slow_rate)
        self.register_buffer("updates", torch.zeros((), dtype=torch.long))

    def losses(self, seen: Filtered, world: WorldModel, generator: torch.Generator) -> tuple[Named, Named]:
        settings = self.settings
        learning = self.updates >= settings.freeze_updates
        prototypes = F.normalize(torch.where(learning, self.prototypes, self.prototypes.detach()), dim=-1)

        def cosines(projection: Tensor) -> Tensor:
            return F.normalize(projection, dim=-1) @ prototypes.T

        def cross_entropy(targets: Tensor, projection: Tensor) -> Tensor:
            return -(targets * (cosines(projection) / settings.temperature).log_softmax(-1)).sum(-1).mean()

        def by_view(x: Tensor) -> Tensor:
            """(T, 2B, width) as (2, samples, width), without the first step."""
            return x[1:].float().unflatten(1, (2, -1)).transpose(0, 1).flatten(1, 2)

        batch = {key: torch.cat([x, x], 1) for key, x in seen.batch.items()}
        batch["image"] = random_shift(batch["image"], settings.shift_pixels, generator)
        views = world.observe(batch, State(*(x.repeat(2, 1) for x in seen.context)), generator)
        embed, state = by_view(self.project_embed(views.embed)), by_view(self.project_state(views.features))
        with torch.no_grad():
            slow = cosines(by_view(self.slow_project(self.slow_encoder(batch["image"]))))
            targets = torch.stack([sinkhorn(view / settings.sinkhorn_epsilon) for view in slow])
        norm = (embed.norm(dim=-1) - 1).square().mean() + (state.norm(dim=-1) - 1).square().mean()
        return {
            "swav": cross_entropy(targets.flip(0), embed),  # each view predicts the other's assignment
            "temp": cross_entropy(targets, state),
            "norm": settings.norm_weight * norm,
        }, {}

    def after_update(self, world: WorldModel) -> None:
        self.updates += 1
        self.prototypes.copy_(F.normalize(self.prototypes, dim=-1))
        self.slow_encoder.follow(world.encoder)
        self.slow_project.follow(self.project_embed)
