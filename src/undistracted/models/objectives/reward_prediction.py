"""A reward head for the SAC learner. Neither paper has it. It gives the encoder a target that no video explains."""

import torch
import torch.nn.functional as F

from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.objectives import Auxiliary, Encoded
from undistracted.models.sac.actor_critic import normalised_mlp
from undistracted.schema import Section, Weight


class Settings(Section):
    reward: Weight = 1.0


class RewardPrediction(Auxiliary):
    def __init__(self, settings: Settings, config: Config, actions: int):
        super().__init__(settings, config, actions)
        self.head = normalised_mlp(config.sac.latent + actions, config.sac.units, 1)

    def losses(self, seen: Encoded, generator: torch.Generator) -> tuple[Named, Named]:
        """The squared error of r_k, from z_k and a_k."""
        predicted = self.head(torch.cat([seen.posterior.sample(generator), seen.action], -1))
        return {"reward": F.mse_loss(predicted.squeeze(-1), seen.reward)}, {}
