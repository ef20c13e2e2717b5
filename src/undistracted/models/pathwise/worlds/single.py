"""The world model of Dreamer, DreamerV2 and VSG."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from undistracted.config import Config, Gates
from undistracted.models import Named
from undistracted.models.pathwise.latents import kl_loss
from undistracted.models.pathwise.rssm import PathwiseRSSM
from undistracted.models.pathwise.vision import ConvDecoder, ConvEncoder
from undistracted.models.pathwise.worlds import Batch, World, squared_error


def gate_loss(logits: Tensor, settings: Gates) -> Tensor:
    """VSG's KL from each gate's Bernoulli distribution to the wanted rate, summed over the units."""
    chance = logits.sigmoid()
    opened = chance * (F.logsigmoid(logits) - math.log(settings.rate))
    closed = (1 - chance) * (F.logsigmoid(-logits) - math.log(1 - settings.rate))
    return settings.weight * (opened + closed).sum(-1).mean().clamp(min=settings.free_nats)


class SingleRSSM(World):
    """One RSSM that reconstructs whole frames (Hafner et al., arXiv 1912.01603 and 2010.02193)."""

    def __init__(self, config: Config, actions: int):
        super().__init__(config, actions)
        self.encoder = encoder = ConvEncoder(config.world, config.env.image_size)
        self.filter = PathwiseRSSM(config.world, actions, encoder.width)
        self.decoder = ConvDecoder(config.world, config.env.image_size, self.filter.width)
        self.reward = self.reward_head(self.filter.width)

    def observe(self, batch: Batch, generator: torch.Generator) -> Named:
        states, extras = self.filter.observe(batch.action, self.encoder(batch.pixels), generator)
        return {"states": states} | dict(zip(("posterior", "gates"), extras))

    def losses(self, batch: Batch, seen: Named) -> tuple[Named, Named]:
        settings, states, latent = self.settings, seen["states"], self.dynamics.latent
        prior = self.dynamics.priors(states)
        terms = {
            "image": squared_error(self.decoder(states), batch.pixels),
            "reward": settings.reward * squared_error(self.reward(states), batch.reward),
            "kl": kl_loss(latent, seen["posterior"], prior, settings.kl),
        }
        metrics = {"kl": latent.kl(seen["posterior"].detach(), prior.detach()).mean()}
        if "gates" in seen:
            terms["gates"] = gate_loss(seen["gates"], settings.gates)
            metrics["gates_open"] = seen["gates"].detach().sigmoid().mean()
        return terms, metrics

    def pictures(self, seen: Named) -> Named:
        pictures = {"reconstruction": self.decoder(seen["states"])}
        if "gates" in seen:  # a stripe for each unit, as bright as its gate is likely to open
            size, units = pictures["reconstruction"].shape[-2], seen["gates"].shape[-1]
            pictures["gates"] = seen["gates"][..., None, torch.arange(size) * units // size, None].sigmoid() - 0.5
        return pictures
