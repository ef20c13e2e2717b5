"""Temporal Predictive Coding (Nguyen et al., arXiv 2106.07156): contrast in place of a decoder and a KL."""

import math

import torch
from torch import Tensor, nn

from undistracted import config
from undistracted.models import Named
from undistracted.models.fast.fusion import fused
from undistracted.models.fast.scan import Tensors
from undistracted.models.layers import Tape
from undistracted.models.pathwise.latents import Gaussians
from undistracted.models.pathwise.layers import Head
from undistracted.models.pathwise.rssm import Transition
from undistracted.models.pathwise.vision import ConvEncoder
from undistracted.models.pathwise.worlds import Batch, World, squared_error
from undistracted.schema import Natural, Positive, Section, UserError, Weight


class Settings(Section):
    consistency: Weight = 0.1
    centring: Weight = 0.01
    noise: Positive = 0.2  # deviation of the noise on contrasted codes
    context_steps: Natural = 5  # a window's first steps, whose priors are not scored


class PosteriorFreeTransition(Transition):
    """It has no posterior: z is the frame's own code, blurred by the prior's deviation."""

    latent: Gaussians

    def observe_step(
        self, state: Tensors, action: Tensor, embed: Tensor, noise: Tensor, tape: Tape | None = None
    ) -> tuple[Tensors, Tensors]:
        deter, *_ = self.advance(state[0], action, noise, tape)
        with torch.no_grad():
            _, std = self.latent.moments(self.prior(deter))
        return (torch.cat([deter, embed + std * noise[..., : self.latent.width]], -1),), ()


def pairwise_log_density(x: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """ln N(x_i; mean_j, std_j^2) up to a constant, (T, i, j), without a tensor of every pair's coordinates."""
    precision = std**-2
    own = (mean.square() * precision / 2 + std.log()).sum(-1)[:, None]
    return x @ (mean * precision).mT - x.square() @ precision.mT / 2 - own


def information(scores: Tensor) -> Tensor:
    """The InfoNCE bound: at most ln B, with the other rows at the same step as negatives."""
    return scores.log_softmax(-1).diagonal(dim1=-2, dim2=-1).mean() + math.log(scores.shape[-1])


class TPC(World):
    filter: PosteriorFreeTransition

    def __init__(self, config: config.Config, actions: int):
        super().__init__(config, actions)
        settings, encoder = config.world, ConvEncoder(config.world, config.env.image_size)
        self.encoder = nn.Sequential(encoder, Head(encoder.width, settings.hidden, 1, settings.stoch))
        self.filter = PosteriorFreeTransition(settings, actions)
        self.reward = self.reward_head(self.filter.width)
        self.ramp_updates = config.pathwise.first_updates

    @staticmethod
    def check(config: config.Config, own: Settings) -> None:
        if config.replay.batch_length <= own.context_steps:
            raise UserError("replay.batch_length must exceed world.tpc.context_steps")
        if config.world.latent == "categorical":
            raise UserError("TPC needs a Gaussian latent")

    def observe(self, batch: Batch, generator: torch.Generator) -> Named:
        code = self.encoder(batch.pixels)
        noisy = code + self.own.noise * torch.randn(code.shape, generator=generator, device=code.device)
        return {"states": self.filter.observe(batch.action, code, generator).states, "code": code, "noisy": noisy}

    @fused
    def losses(self, batch: Batch, seen: Named) -> tuple[Named, Named]:
        settings, code, noisy = self.own, seen["code"], seen["noisy"]
        late = slice(settings.context_steps, None)
        mean, std = self.filter.latent.moments(self.filter.priors(seen["states"][late]))
        likelihood = -(((code[late] - mean) / std).square() / 2 + std.log() + math.log(2 * math.pi) / 2).sum(-1).mean()
        ramp = 0.6 + 0.1 * (5 * self.updates // self.ramp_updates).clamp(max=4)  # five equal stages
        terms = {
            "temporal": -information(pairwise_log_density(noisy[late], mean, std)),
            "static": -information(pairwise_log_density(noisy, code, torch.full_like(code, settings.noise))),
            "consistency": -ramp * settings.consistency * likelihood,
            "centring": settings.centring * code.mean((0, 1)).square().sum(),
            "reward": self.settings.reward * squared_error(self.reward(seen["states"]), batch.reward),
        }
        return terms, {"code_spread": code.detach().flatten(0, 1).std(0).mean(), "prior_std": std.detach().mean()}
