"""MuDreamer's value predictor (Burchi and Timofte, arXiv 2405.15083), reimplemented."""

import torch
import torch.nn.functional as F

from undistracted.models import Named
from undistracted.models.distributions import TwoHotHead
from undistracted.models.dreamer.world_model import Filtered, WorldModel
from undistracted.models.layers import Slow
from undistracted.models.objectives import Objective
from undistracted.models.returns import replay_returns
from undistracted.schema import Fraction, Section, Weight


class Settings(Section):
    scale: Weight = 1.0
    slow_rate: Fraction = 0.01


class ValuePrediction(Objective):
    def __init__(self, settings: Settings, world: WorldModel):
        super().__init__(settings, world)
        self.head = TwoHotHead(world.rssm.width, world.config.network.units, layers=3)
        self.slow = Slow(self.head, settings.slow_rate)

    def losses(self, seen: Filtered, world: WorldModel, generator: torch.Generator) -> tuple[Named, Named]:
        """The lambda-return of the replayed steps, bootstrapped from a slow copy of the head."""
        behavior, bootstrap = world.config.behavior, self.head.mean(self.slow(seen.features))
        returns = replay_returns(seen.batch, bootstrap, behavior.discount, behavior.return_lambda)
        loss = self.head.loss(self.head(seen.features[:-1]), returns) * ~seen.batch["is_last"][:-1]
        return {"value_prediction": F.pad(loss, (0, 0, 0, 1))}, {}  # the last step has no target

    def after_update(self, world: WorldModel) -> None:
        self.slow.follow(self.head)
