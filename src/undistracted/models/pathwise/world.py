"""What the pathwise learner needs of a world model, and the model of Dreamer, DreamerV2 and VSG."""

import math
from collections.abc import Iterator
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import Config, Gates
from undistracted.models.fusion import fused
from undistracted.models.pathwise.latents import kl_loss
from undistracted.models.pathwise.layers import Head
from undistracted.models.pathwise.rssm import RSSM, Filter, Transition
from undistracted.models.pathwise.vision import Decoder, Encoder
from undistracted.models.world_model import Named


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
        self.settings = config.world
        self.register_buffer("updates", torch.zeros((), dtype=torch.long))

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


def gate_loss(logits: Tensor, settings: Gates) -> Tensor:
    """VSG's KL from each gate's Bernoulli distribution to the wanted rate, summed over the units."""
    chance = logits.sigmoid()
    opened = chance * (F.logsigmoid(logits) - math.log(settings.rate))
    closed = (1 - chance) * (F.logsigmoid(-logits) - math.log(1 - settings.rate))
    return settings.weight * (opened + closed).sum(-1).mean().clamp(min=settings.free_nats)


class Single(World):
    """One RSSM that reconstructs whole frames (Hafner et al., arXiv 1912.01603 and 2010.02193)."""

    def __init__(self, config: Config, actions: int):
        super().__init__(config, actions)
        self.encoder = encoder = Encoder(config.world, config.env.image_size)
        self.filter = RSSM(config.world, actions, encoder.width)
        self.decoder = Decoder(config.world, config.env.image_size, self.filter.width)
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
