"""Deep Bisimulation for Control (DBC; Zhang et al., arXiv 2006.10742), as its code has it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.objectives import Auxiliary, Encoded
from undistracted.models.sac.actor_critic import normalised_mlp
from undistracted.schema import Count, Section, Weight


class Settings(Section):
    transition: Weight = 1.0
    reward: Weight = 1.0
    bisimulation: Weight = 0.5
    units: Count = 512
    decay: Weight = 1e-7


def huber(a: Tensor, b: Tensor) -> Tensor:
    return F.smooth_l1_loss(a, b, reduction="none")


def bisimulation_loss(z: Tensor, reward: Tensor, mean: Tensor, std: Tensor, other: Tensor, discount: float) -> Tensor:
    """Two rows' latents should differ, in each coordinate, by as much as their rewards and predicted futures."""
    with torch.no_grad():
        wasserstein = torch.hypot(mean - mean[other], std - std[other])
        target = huber(reward, reward[other]) + discount * wasserstein
    return F.mse_loss(huber(z, z[other]), target)


class Bisimulation(Auxiliary):
    before_actor = True

    def __init__(self, settings: Settings, config: Config, actions: int):
        super().__init__(settings, config, actions)
        latent, self.discount = config.sac.latent, config.sac.discount
        self.transition = normalised_mlp(latent + actions, settings.units, 2 * latent)
        self.reward = normalised_mlp(latent, settings.units, 1)

    def decays(self) -> dict[nn.Module, float]:
        return {self: self.settings.decay}

    def losses(self, seen: Encoded, generator: torch.Generator) -> tuple[Named, Named]:
        z, reward = seen.encoder(seen.stacks[0]).mean, seen.reward[0, :, None]
        with torch.no_grad():
            following = seen.encoder(seen.stacks[1]).mean  # the online encoder, not the slow one
        mean, spread = self.transition(torch.cat([z, seen.action[0]], -1)).chunk(2, -1)
        std = 1e-4 + (10 - 1e-4) * spread.sigmoid()
        predicted = mean + std * torch.randn(mean.shape, generator=generator, device=z.device)
        other = torch.rand(len(z), generator=generator, device=z.device).argsort()
        return {
            "transition": (((mean - following) / std).square() / 2 + std.log()).mean(),
            "reward": F.mse_loss(self.reward(predicted), reward),
            "bisimulation": bisimulation_loss(z, reward, mean, std, other, self.discount),
        }, {}
