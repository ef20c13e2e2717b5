"""MuDreamer's action predictor (Burchi and Timofte, arXiv 2405.15083), reimplemented."""

import torch

from undistracted.models import Named
from undistracted.models.distributions import ActionHead
from undistracted.models.dreamer.world_model import Filtered, WorldModel
from undistracted.models.objectives import Objective
from undistracted.schema import Section, Weight


class Settings(Section):
    scale: Weight = 1.0


class ActionPrediction(Objective):
    uses = ("actions",)

    def __init__(self, settings: Settings, world: WorldModel):
        super().__init__(settings, world)
        self.head = ActionHead(world.rssm.width + world.encoder.width, world.config.network.units, world.actions)

    def losses(self, seen: Filtered, world: WorldModel, generator: torch.Generator) -> tuple[Named, Named]:
        """-ln p(a_{t-1} | s_{t-1}, u_t). The head must not see h_t, which contains the answer."""
        previous = torch.cat([seen.context.features()[None], seen.features[:-1]])
        prediction = self.head(torch.cat([previous, seen.embed], -1))
        loss = -prediction.log_prob(seen.batch["action"].clamp(-1, 1))
        return {"action_prediction": loss * ~seen.batch["is_first"]}, {}
